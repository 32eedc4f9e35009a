#pragma once

#include <cstddef>
#include <vector>

#include <tributary/device/kernels.hpp>
#include <tributary/device/runtime.hpp>

/// What each of host/, gpu/ (CUDA and HIP) and sycl/ defines, beside Event, visible_devices() and free_bytes().
namespace tributary::device::backend {

Properties query_properties();

/// Before Kokkos starts. Only CUDA and HIP have a current device.
void make_current(int device);

/// One new instance per weight; or just one, where they could not run side by side.
std::vector<Instance> make_instances(const std::vector<int>& weights);

/// On the native stream of this `lane` that has the highest priority. Only CUDA and HIP have one.
Instance make_urgent_instance(int lane);

/// Readies the calling thread, a stream's worker, to launch on `instance`.
void adopt_thread(const Instance& instance);

void copy(const Instance& instance, void* to, const void* from, std::size_t bytes);
void fill(const Instance& instance, void* to, int byte, std::size_t bytes);

/// Sixteen bytes, as 8-4-4-4-12 hexadecimal digits.
inline std::string spell_uuid(const void* bytes) {
  std::string text;
  for (int i = 0; i < 16; ++i) {
    const unsigned byte = static_cast<const unsigned char*>(bytes)[i];
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  }
  return text;
}

}  // namespace tributary::device::backend
