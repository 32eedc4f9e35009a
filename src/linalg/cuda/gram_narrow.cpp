// Every warp sums the whole triangle over its own rows, in tiles of 8 x 8. For a Gram matrix both operands of the
// matrix instruction have one layout, in which lane l holds row l % 4 of column l / 4, so the rows go straight from
// memory to registers. A warp's sums go to memory after each run of rows, which bounds their error.
#include <tributary/linalg/cuda/gram_narrow.hpp>

#include <tributary/device/gpu/native.hpp>
#include <tributary/kernels/entries.hpp>
#include <tributary/kernels/product.hpp>

namespace tributary::linalg::cuda {
namespace {

constexpr int warp_lanes = 32, block_warps = 8, most_groups = 8, tile_entries = 64;
constexpr int run_rows = 384, most_runs = 128;

__device__ void add_product(double (&sums)[2], [[maybe_unused]] double left, [[maybe_unused]] double right) {
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+d"(sums[0]), "+d"(sums[1])
               : "d"(left), "d"(right));
#endif
}

/// For `Groups` groups of eight columns. Columns beyond the last repeat it.
template <int Groups>
__global__ void __launch_bounds__(block_warps* warp_lanes, 1) sum_by_warps(Matrix<const double> a, double* partials) {
  constexpr int tiles = Groups * (Groups + 1) / 2, steps = Groups > 4 ? 4 : Groups > 2 ? 8 : 16, turn_rows = 4 * steps;
  const int lane = threadIdx.x % warp_lanes, warp = blockIdx.x * block_warps + threadIdx.x / warp_lanes;
  const Index stride = Index{gridDim.x} * block_warps * turn_rows;
  Index row = Index{warp} * turn_rows + lane % 4;
  const double* const first = a.data + kernels::lesser(lane / 4, a.cols - 1) * a.stride;
  const double* const last = a.data + kernels::lesser(8 * (Groups - 1) + lane / 4, a.cols - 1) * a.stride;
  double x[steps][Groups], sums[tiles][2] = {};
  const auto load = [&](int step) {
    const bool exists = row + 4 * step < a.rows;
#pragma unroll
    for (int g = 0; g < Groups; ++g) {
      x[step][g] = exists ? __ldcs((g + 1 < Groups ? first + 8 * g * a.stride : last) + row + 4 * step) : 0;
    }
  };
#pragma unroll
  for (int step = 0; step < steps; ++step) load(step);
  double* const own = partials + Index{warp} * tiles * tile_entries + lane;
  const Index turns = (a.rows + stride - 1) / stride;
  for (Index done = 0; done < turns; done += run_rows / turn_rows) {
    const int count = static_cast<int>(kernels::lesser(turns - done, run_rows / turn_rows));
#pragma unroll 1
    for (int turn = 0; turn < count; ++turn) {
      row += stride;
      // The registers hold one turn, which is too little to keep memory busy during the arithmetic.
      constexpr int line_rows = 16, lines = turn_rows / line_rows;
      const Index later = row - lane % 4 + stride + lane % lines * line_rows;
#pragma unroll
      for (int line = 0; line < 8 * Groups * lines; line += warp_lanes) {
        const int col = (line + lane) / lines;
        if (col < a.cols && later < a.rows) device::prefetch(a.data + later + col * a.stride);
      }
#pragma unroll
      for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int j = 0; j < Groups; ++j) {
#pragma unroll
          for (int i = 0; i <= j; ++i) add_product(sums[j * (j + 1) / 2 + i], x[step][i], x[step][j]);
        }
        load(step);
      }
    }
#pragma unroll
    for (int e = 0; e < 2 * tiles; ++e) {
      // No other lane adds here, so the order is fixed; the atomic only saves the wait for a load.
      if (done == 0) own[e * warp_lanes] = sums[e / 2][e % 2];
      if (done > 0) atomicAdd(own + e * warp_lanes, sums[e / 2][e % 2]);
      sums[e / 2][e % 2] = 0;
    }
  }
}

template <int Groups = 1>
void launch_warps(const Stream& stream, int blocks, Matrix<const double> a, double* partials) {
  if constexpr (Groups < most_groups) {
    if (a.cols > 8 * Groups) return launch_warps<Groups + 1>(stream, blocks, a, partials);
  }
  sum_by_warps<Groups><<<blocks, block_warps * warp_lanes, 0, native(stream.instance())>>>(a, partials);
  device::check(cudaGetLastError(), "the launch of tributary::linalg::sum_by_warps");
}

bool has_matrix_units() {
  cudaFuncAttributes kernel{};
  device::check(cudaFuncGetAttributes(&kernel, sum_by_warps<1>), "cudaFuncGetAttributes");
  return kernel.ptxVersion >= 80;
}

}  // namespace

bool fits_in_warp(Index cols) {
  static const bool is_possible = has_matrix_units();
  return is_possible && cols <= 8 * most_groups;
}

kernels::GramAccuracy warp_gram_accuracy(const kernels::Workspace& workspace) {
  return {Index{workspace.multiprocessors()} * block_warps * most_runs * run_rows, (run_rows + most_runs) / 2.0 + 8};
}

void add_gram_by_warps(const Stream& stream, Matrix<const double> a, Matrix<double> g,
                       const kernels::Workspace& workspace) {
  if (a.rows == 0 || a.cols == 0) return;
  const Index groups = kernels::in_units(a.cols, 8), entries = groups * (groups + 1) / 2 * tile_entries;
  const int blocks =
      static_cast<int>(std::min<Index>(workspace.multiprocessors(), kernels::in_units(a.rows, block_warps * 64)));
  double* const partials = workspace.partials().data();
  launch_warps(stream, blocks, a, partials);
  kernels::sum_into_first_column<double>(stream, kernels::columns_at(partials, entries, Index{blocks} * block_warps),
                                         workspace);
  kernels::for_each_entry(
      stream, "tributary::linalg::gram", kernels::columns_at(g.data, g.rows, g.cols), KOKKOS_LAMBDA(Index i, Index j) {
        // Lane l holds two neighbouring entries of row l / 4 of a tile.
        const Index tile = j / 8 * (j / 8 + 1) / 2 + i / 8, lane = i % 8 * 4 + j % 8 / 2;
        if (i <= j) g.data[i + j * g.stride] += partials[tile * tile_entries + j % 2 * warp_lanes + lane];
      });
}

}  // namespace tributary::linalg::cuda
