#pragma once

/// A warp's products in double. Lane l holds term l % 4 of line l / 4 of either operand, and the sums of row l / 4 and
/// of columns 2 (l % 4) and the next.
namespace tributary::linalg::cuda {

inline constexpr int warp_lanes = 32;

/// Adds to a tile of 8 x 8.
__device__ inline void add_product(double (&sums)[2], [[maybe_unused]] double left, [[maybe_unused]] double right) {
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+d"(sums[0]), "+d"(sums[1])
               : "d"(left), "d"(right));
#endif
}

/// Two tiles, one above the other. From Hopper on that takes no longer than one.
__device__ inline void add_products(double (&upper)[2], double (&lower)[2], double first, double second, double right) {
#if __CUDA_ARCH__ >= 900
  asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
               : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
               : "d"(first), "d"(second), "d"(right));
#else
  add_product(upper, first, right);
  add_product(lower, second, right);
#endif
}

}  // namespace tributary::linalg::cuda
