#pragma once

#include <tributary/device/kernels.hpp>

/// The few hints and barriers that Kokkos has no name for. Each is right on every back end, and fast where it can be.
namespace tributary::device {

/// A barrier between the threads of a team that lie in one aligned run of `Threads`. The whole team must call it.
/// Only CUDA has one that is narrower than the team and also orders scratch memory.
template <int Threads>
KOKKOS_FORCEINLINE_FUNCTION void neighbours_barrier([[maybe_unused]] const Team& team) {
#ifdef __CUDA_ARCH__
  Threads <= 32 ? __syncwarp() : __syncthreads();
#else
  team.team_barrier();
#endif
}

/// Tells the compiler that `memory` is a team's fast scratch, which has faster instructions than memory at large.
KOKKOS_FORCEINLINE_FUNCTION void* known_as_scratch(void* memory) {
#ifdef __CUDA_ARCH__
  return __cvta_shared_to_generic(__cvta_generic_to_shared(memory));
#else
  return memory;
#endif
}

/// Starts to bring a line into a CPU's cache.
KOKKOS_FORCEINLINE_FUNCTION void prefetch([[maybe_unused]] const void* address) {
#if !defined(KOKKOS_ENABLE_CUDA) && !defined(KOKKOS_ENABLE_HIP) && !defined(KOKKOS_ENABLE_SYCL)
  __builtin_prefetch(address);
#endif
}

/// One SIMD register of a CPU, or one number on a GPU. Kokkos 3.4 has no such type, and the compilers' own works on
/// every CPU.
#if defined(KOKKOS_ENABLE_CUDA) || defined(KOKKOS_ENABLE_HIP) || defined(KOKKOS_ENABLE_SYCL)
template <class Real>
using Simd = Real;
#else
#if defined(__AVX512F__)
inline constexpr int simd_bytes = 64;
#elif defined(__AVX__)
inline constexpr int simd_bytes = 32;
#else
inline constexpr int simd_bytes = 16;
#endif
template <class Real>
using Simd [[gnu::vector_size(simd_bytes)]] = Real;
#endif

template <class Real>
inline constexpr int simd_width = sizeof(Simd<Real>) / sizeof(Real);

}  // namespace tributary::device
