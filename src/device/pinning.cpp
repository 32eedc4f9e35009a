#include <tributary/device/pinning.hpp>

#include <tributary/device/kernels.hpp>
#if defined(KOKKOS_ENABLE_CUDA) || defined(KOKKOS_ENABLE_HIP)
#include <tributary/device/gpu/native.hpp>
#endif

namespace tributary::device {

std::shared_ptr<void> pin(void* data, [[maybe_unused]] std::size_t bytes) {
#if defined(KOKKOS_ENABLE_CUDA) || defined(KOKKOS_ENABLE_HIP)
  if (TRIBUTARY_GPU(HostRegister)(data, bytes, TRIBUTARY_GPU(HostRegisterDefault)) == TRIBUTARY_GPU(Success)) {
    return {data, [](void* pinned) { static_cast<void>(TRIBUTARY_GPU(HostUnregister)(pinned)); }};
  }
  static_cast<void>(TRIBUTARY_GPU(GetLastError)());
  return {};
#else
  return {data, [](void*) {}};
#endif
}

}  // namespace tributary::device
