#pragma once

#include <cstring>

#include <tributary/device/kernels.hpp>

namespace tributary::device {

/// Loads a Pack of 16 bytes that will not be read again, and so should be the first to leave the caches.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION Pack<T> load_pack_for_last_time(const T* from) {
#ifdef __CUDA_ARCH__
  const int4 bits = __ldcs(reinterpret_cast<const int4*>(from));
  Pack<T> pack;
  memcpy(&pack, &bits, sizeof pack);
  return pack;
#else
  return *reinterpret_cast<const Pack<T>*>(from);
#endif
}

}  // namespace tributary::device
