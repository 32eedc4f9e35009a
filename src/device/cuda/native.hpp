#pragma once

#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

#include <tributary/device/kernels.hpp>

namespace tributary::device {

inline void check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) throw std::runtime_error(std::string(call) + ": " + cudaGetErrorString(status));
}

inline cudaStream_t native(const Instance& instance) {
  return instance.space.cuda_stream();
}

}  // namespace tributary::device
