#pragma once

#include <tributary/device/matrix_units.hpp>

/// Reductions over the lanes of a warp, by shuffles. Their order is fixed, and all lanes get the same bits.
namespace tributary::linalg::cuda {

inline constexpr unsigned all_lanes = 0xffffffff;

/// Sums each of `values` over aligned groups of `Lanes` lanes, and overwrites them. Lane l returns the sum of
/// values[l % Count]. `Count` is a power of two, and this takes about as many shuffles, not that many for each level.
template <int Lanes = device::warp_size, int Count>
__device__ __forceinline__ double warp_sums(double (&values)[Count]) {
  static_assert(Count <= Lanes && (Count & (Count - 1)) == 0);
#pragma unroll
  for (int half = Count / 2; half > 0; half /= 2) {
    const bool is_upper = (threadIdx.x & half) != 0;
#pragma unroll
    for (int i = 0; i < Count / 2; ++i) {
      if (i >= half) continue;
      const double sent = is_upper ? values[i] : values[i + half];
      values[i] = (is_upper ? values[i + half] : values[i]) + __shfl_xor_sync(all_lanes, sent, half);
    }
  }
#pragma unroll
  for (int distance = Count; distance < Lanes; distance *= 2)
    values[0] += __shfl_xor_sync(all_lanes, values[0], distance);
  return values[0];
}

__device__ __forceinline__ double warp_sum(double value) {
  double values[1] = {value};
  return warp_sums(values);
}

}  // namespace tributary::linalg::cuda
