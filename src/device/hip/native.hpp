#pragma once

#include <hip/hip_runtime_api.h>

#include <stdexcept>
#include <string>

#include <tributary/device/kernels.hpp>

namespace tributary::device {

inline void check(hipError_t status, const char* call) {
  if (status != hipSuccess) throw std::runtime_error(std::string(call) + ": " + hipGetErrorString(status));
}

inline hipStream_t native(const Instance& instance) {
  return instance.space.hip_stream();
}

}  // namespace tributary::device
