// A triangular solve from the right, for one panel of columns, on tensor cores.
//
// A warp holds 16 rows of the whole panel as accumulators. It solves for eight columns at a time with shuffles, and
// then updates all later columns by matrix products. The triangle is in shared memory with each row divided by its
// diagonal entry, so the divisions of the solution are left to the end.
#include <tributary/linalg/cuda/substitution.hpp>

#include <algorithm>

#include <tributary/device/gpu/native.hpp>
#include <tributary/device/runtime.hpp>
#include <tributary/kernels/matrix_units.hpp>
#include <tributary/linalg/cuda/warp_sums.hpp>
#include <tributary/linalg/gpu/triangle.hpp>
#include <tributary/linalg/tuning.hpp>

namespace tributary::linalg::cuda {
namespace substitution {
namespace {

using device::warp_size;

constexpr int groups = tuning::substitution_cols / 8, warps = tuning::substitution_warps, warp_rows = 16;
constexpr int tile_count = groups * (groups + 1) / 2;

/// Minus the scaled triangle without its diagonal, in tiles of 8 x 8. A tile on the diagonal is stored by rows. The
/// others are stored as two right operands, of the even rows and of the odd ones.
struct Shared {
  double2 tiles[tile_count][warp_size];
  double2 reciprocals[groups][4];
};

__device__ __forceinline__ void load_triangle(Matrix<const double> r, Shared& shared) {
  constexpr int tiles_at_once = warps * warp_size / 64, rounds = kernels::ceil_div(tile_count, tiles_at_once);
  static_assert(groups % 2 == 0 && warps % 2 == 0);
  // Each row of tiles in the upper half is paired with one in the lower half, so that the pairs have equal lengths.
  const auto position_in = [](int round) {
    const int number = round * tiles_at_once + threadIdx.x / 64, pair = number / (groups + 1),
              at = number % (groups + 1);
    if (number >= tile_count) return Triangle::Position{groups, groups};
    return pair + at < groups ? Triangle::Position{pair, pair + at} : Triangle::Position{groups - 1 - pair, at - 1};
  };
  const int row = threadIdx.x % 8, col = threadIdx.x / 8 % 8;
  double entries[rounds];
#pragma unroll
  for (int round = 0; round < rounds; ++round) {
    const int i = 8 * position_in(round).row + row, j = 8 * position_in(round).column + col;
    entries[round] = i < j && j < r.cols ? r.data[i + j * r.stride] : 0;
  }
  auto* const reciprocals = reinterpret_cast<double*>(shared.reciprocals);
  for (int j = threadIdx.x; j < 8 * groups; j += blockDim.x)
    reciprocals[j] = j < r.cols ? 1 / r.data[j * (r.stride + 1)] : 0;
  __syncthreads();
#pragma unroll
  for (int round = 0; round < rounds; ++round) {
    const auto position = position_in(round);
    if (position.row == groups) continue;
    auto* const tile = reinterpret_cast<double*>(shared.tiles[Triangle::number(position.row, position.column)]);
    tile[position.row == position.column ? 8 * row + col : row % 2 * warp_size + 4 * col + row / 2] =
        -entries[round] * reciprocals[8 * position.row + row];
  }
  __syncthreads();
}

__global__ void __launch_bounds__(warps* warp_size, 1) solve_rows(Matrix<const double> r, Matrix<double> b) {
  extern __shared__ __align__(16) double memory[];
  auto& shared = *reinterpret_cast<Shared*>(memory);
  const int lane = threadIdx.x % warp_size, line = lane / 4, term = lane % 4, cols = static_cast<int>(b.cols);
  const Index first_top = (threadIdx.x / warp_size * gridDim.x + blockIdx.x) * warp_rows;
  const Index increment = Index{gridDim.x} * warps * warp_rows;
  load_triangle(r, shared);
#pragma unroll 1
  for (Index top = first_top; top < b.rows; top += increment) {
    // x[g][h][e] is in row `line` + 8 h, and in column 8 g + 2 `term` + e.
    double x[groups][2][2] = {};
    double* const first = b.data + top + line + 2 * term * b.stride;
    const bool has_row[] = {top + line < b.rows, top + line + 8 < b.rows};
    // Visits a group's entries, and moves `at` on to the next. The empty statement keeps the compiler from holding
    // every address in a register.
    const auto for_each_entry = [&](double*& at, int g, auto visit) {
#pragma unroll
      for (int item = 0; item < 4; ++item) {
        const int e = item / 2, h = item % 2;
        if (has_row[h] && 8 * g + e < cols - 2 * term) visit(at[8 * h + e * b.stride], h, e);
      }
      at += 8 * b.stride;
      asm volatile("" : "+l"(at));
    };
    double *from = first, *to = first;
#pragma unroll
    for (int g = 0; g < groups; ++g)
      for_each_entry(from, g, [&](double& entry, int h, int e) { x[g][h][e] = __ldcg(&entry); });
#pragma unroll
    for (int g = 0; g < groups; ++g) {
      if (8 * g >= cols) break;
#pragma unroll
      for (int k = 0; k < 7; ++k) {
        const double2 factors = shared.tiles[Triangle::number(g, g)][4 * k + term];
#pragma unroll
        for (int h = 0; h < 2; ++h) {
          const double solved = __shfl_sync(all_lanes, x[g][h][k % 2], k / 2, 4);
          x[g][h][0] += solved * factors.x;
          x[g][h][1] += solved * factors.y;
        }
      }
      // The order of a product's terms is free, so the accumulators are already in the layout of a left operand.
#pragma unroll
      for (int e = 0; e < 2; ++e) {
#pragma unroll
        for (int later = g + 1; later < groups; ++later) {
          const double factor =
              reinterpret_cast<const double*>(shared.tiles[Triangle::number(g, later)])[e * warp_size + lane];
          device::mma_16x8(x[later][0], x[later][1], x[g][0][e], x[g][1][e], factor);
        }
      }
      const double2 reciprocals = shared.reciprocals[g][term];
      for_each_entry(to, g, [&](double& entry, int h, int e) {
        __stcg(&entry, x[g][h][e] * (e == 0 ? reciprocals.x : reciprocals.y));
      });
    }
  }
}

}  // namespace
}  // namespace substitution

bool supports_substitution() {
  constexpr int bytes = sizeof(substitution::Shared);
  static const bool is_possible = [] {
    if (!kernels::matrix_units().are_native<double>() || device::properties().scratch_bytes <= bytes + 1024)
      return false;
    device::check(cudaFuncSetAttribute(substitution::solve_rows, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
                  "cudaFuncSetAttribute");
    return true;
  }();
  return is_possible;
}

void substitute(const Stream& stream, Matrix<const double> r, Matrix<double> b) {
  if (b.rows == 0) return;
  const auto blocks = static_cast<int>(
      std::min<Index>(device::properties().multiprocessors, kernels::ceil_div(b.rows, substitution::warp_rows)));
  substitution::solve_rows<<<blocks, substitution::warps * device::warp_size, sizeof(substitution::Shared),
                             native(stream.instance())>>>(r, b);
  device::check(cudaGetLastError(), "the launch of tributary::linalg::solve_rows");
}

}  // namespace tributary::linalg::cuda
