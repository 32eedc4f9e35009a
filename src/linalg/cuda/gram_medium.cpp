// The Gram matrix of up to a few hundred columns in double, on Hopper's tensor cores.
//
// A block streams slabs of whole rows through a ring buffer in shared memory. Most of its warps each accumulate one
// 32 x 32 tile of the triangle; if there are too many tiles, two blocks read the same slabs. The other warps copy the
// slabs, and because they see whole rows, they can compute aT (a x) in the same pass.
#include <tributary/linalg/cuda/gram_medium.hpp>

#include <cuda_pipeline.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include <tributary/device/gpu/native.hpp>
#include <tributary/device/runtime.hpp>
#include <tributary/kernels/matrix_units.hpp>
#include <tributary/linalg/cuda/warp_sums.hpp>

namespace tributary::linalg::cuda {
namespace medium {
namespace {

using device::warp_size;
using kernels::ceil_div;

constexpr int side = 32, max_strips = tuning::medium_max_cols / side, schedulers = 4;
constexpr int depth = tuning::medium_slab_rows, stages = tuning::medium_stages;
constexpr int flush_slabs = tuning::medium_flush_rows / depth;
constexpr int max_tile_warps = 18, max_warps = 20, max_copy_warps = 8, max_sharing_blocks = 2;
constexpr int pitch = depth + 4;  // the padding puts four neighbouring columns in different banks

/// Which warp of which block accumulates which tile.
struct Assignment {
  int blocks, tile_warps, copy_warps;
  signed char tiles[max_sharing_blocks][max_tile_warps];  // -1 for a warp without one
};

struct Product {
  Matrix<const double> a;
  Assignment assignment;
  double* tiles;
  const double* x;
  double* z_terms;
};

/// Bit 2 j + i says whether a tile needs the product of its rows from 16 i with its columns from 8 j. It does not if
/// that is below the diagonal, or if the tile overlaps its neighbour there.
__host__ __device__ unsigned needed_products(Triangle triangle, int tile) {
  const auto position = Triangle::position_of(tile);
  unsigned mask = 0;
  for (int bit = 0; bit < 8; ++bit) {
    const int row = triangle.start(position.row) + bit % 2 * 16, col = triangle.start(position.column) + bit / 2 * 8;
    if (row < col + 8 && row + 16 > position.row * side && col + 8 > position.column * side) mask |= 1U << bit;
  }
  return mask;
}

/// The slabs of one chunk.
struct Slabs {
  __device__ explicit Slabs(const Product& product)
      : chunk(blockIdx.x / product.assignment.blocks),
        chunks(gridDim.x / product.assignment.blocks),
        count(static_cast<int>(ceil_div(ceil_div(product.a.rows, depth) - chunk, chunks))),
        entries(static_cast<int>(product.a.cols) * pitch) {}

  __device__ int offset(int slab) const { return slab % unsigned{stages} * entries; }

  /// Warps reach this barrier from different loops, which PTX allows only for the one that is not `.aligned`.
  __device__ static void barrier() { asm volatile("barrier.sync 0;" ::: "memory"); }

  int chunk, chunks, count, entries;
};

/// No other lane adds to this address, so the order is fixed; the atomic only avoids waiting for a load.
__device__ __forceinline__ void flush(double& sum, double* total, bool is_first) {
  if (is_first) *total = sum;
  if (!is_first) atomicAdd(total, sum);
  sum = 0;
}

__device__ __forceinline__ void accumulate_tile(const Product& product, const Slabs& slabs, const double* ring,
                                                int tile) {
  const Triangle triangle{static_cast<int>(product.a.cols), side};
  const auto position = Triangle::position_of(tile);
  const unsigned needed = needed_products(triangle, tile);
  const int line = threadIdx.x % warp_size / 4, term = threadIdx.x % 4;
  const double* const left = ring + (triangle.start(position.row) + line) * pitch + term;
  const double* const right = ring + (triangle.start(position.column) + line) * pitch + term;
  double sums[4][4][2] = {};
  for (int done = 0; done < slabs.count; done += flush_slabs) {
#pragma unroll 1
    for (int slab = done; slab < min(slabs.count, done + flush_slabs); ++slab) {
      Slabs::barrier();
#pragma unroll
      for (int row = 0; row < depth; row += 4) {
        const int at = slabs.offset(slab) + row;
        double lefts[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) lefts[i] = left[at + 8 * i * pitch];
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          const double operand = right[at + 8 * j * pitch];
#pragma unroll
          for (int i = 0; i < 4; i += 2) {
            if ((needed >> (2 * j + i / 2) & 1) != 0)
              device::mma_16x8(sums[j][i], sums[j][i + 1], lefts[i], lefts[i + 1], operand);
          }
        }
      }
    }
    double* const to = product.tiles + ((Index{slabs.chunk} * triangle.count() + tile) * side + 2 * term) * side + line;
#pragma unroll
    for (int e = 0; e < 32; ++e)
      flush(sums[e / 8][e / 2 % 4][e % 2], to + (e / 8 * 8 + e % 2) * side + e / 2 % 4 * 8, done == 0);
  }
}

/// Starts this thread's copies of a slab, `Width` rows at a time. Rows past the matrix are filled with zeros.
template <int Width>
__device__ __forceinline__ void prefetch(const Product& product, const Slabs& slabs, double* ring, int slab) {
  constexpr int threads_per_col = depth / Width;
  const auto& a = product.a;
  const int thread = threadIdx.x - product.assignment.tile_warps * warp_size, row = thread % threads_per_col * Width;
  const int first_col = thread / threads_per_col,
            increment = product.assignment.copy_warps * warp_size / threads_per_col;
  const Index first = (Index{slab} * slabs.chunks + slabs.chunk) * depth + row;
  const int bytes = first >= a.rows ? 0 : sizeof(double) * kernels::min(a.rows - first, Width);
  const double* from = a.data + (bytes > 0 ? first : 0) + first_col * a.stride;
  unsigned to = __cvta_generic_to_shared(ring + slabs.offset(slab) + first_col * pitch + row);
#pragma unroll 4
  for (int col = first_col; col < static_cast<int>(a.cols); col += increment) {
#if __CUDA_ARCH__ >= 800
    if constexpr (Width == 2) {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes));
    } else {
      asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(to), "l"(from), "r"(bytes));
    }
#endif
    from += increment * a.stride;
    to += increment * pitch * sizeof(double);
  }
  __pipeline_commit();
}

/// Adds to `z` the terms of aT (a x) from `Rows` neighbouring rows. A lane has one column of each strip, the first of
/// which starts at `first`, and may have none in the last.
template <int Rows, int Strips>
__device__ __forceinline__ void multiply_rows(const double* first, bool has_last, const double (&x)[Strips],
                                              double (&z)[Strips]) {
  double entries[Strips][Rows], dots[Rows] = {};
#pragma unroll
  for (int strip = 0; strip < Strips; ++strip) {
#pragma unroll
    for (int r = 0; r < Rows; r += 2) {
      const auto* const from = reinterpret_cast<const double2*>(first + strip * side * pitch + r);
      const double2 pair = strip + 1 < Strips || has_last ? *from : double2{};
      entries[strip][r] = pair.x, entries[strip][r + 1] = pair.y;
      dots[r] += pair.x * x[strip], dots[r + 1] += pair.y * x[strip];
    }
  }
  const double own = warp_sums(dots);
#pragma unroll
  for (int r = 0; r < Rows; ++r) {
    const double y = __shfl_sync(all_lanes, own, r);
#pragma unroll
    for (int strip = 0; strip < Strips; ++strip) z[strip] += entries[strip][r] * y;
  }
}

/// The loop of a copying warp, for a matrix of up to `Strips` strips of 32 columns. The warps take turns at the rows.
/// Each of their multiply-adds waits for a tensor-core instruction, so the code for a width has no more than it needs.
template <int Width, int Strips = 1>
__device__ __forceinline__ void copy_and_multiply(const Product& product, const Slabs& slabs, double* ring) {
  const int lane = threadIdx.x % warp_size, cols = static_cast<int>(product.a.cols);
  if constexpr (Strips < max_strips) {
    if (cols > Strips * side) return copy_and_multiply<Width, Strips + 1>(product, slabs, ring);
  }
  constexpr int rows = Strips <= 5 ? 4 : 2;  // as many as the registers hold
  const auto& assignment = product.assignment;
  const int turns = assignment.blocks * assignment.copy_warps;
  const int turn =
      blockIdx.x % assignment.blocks * assignment.copy_warps + threadIdx.x / warp_size - assignment.tile_warps;
  const auto has = [&](int strip) { return strip * side + lane < cols; };
  double x[Strips], z[Strips] = {};
#pragma unroll
  for (int strip = 0; strip < Strips; ++strip)
    x[strip] = product.x != nullptr && has(strip) ? product.x[strip * side + lane] : 0;
  for (int slab = 0; slab + 1 < stages; ++slab) prefetch<Width>(product, slabs, ring, slab);
#pragma unroll 1
  for (int slab = 0; slab < slabs.count; ++slab) {
    __pipeline_wait_prior(stages - 2);
    Slabs::barrier();
    prefetch<Width>(product, slabs, ring, slab + stages - 1);
    if (product.x == nullptr) continue;
#pragma unroll 1
    for (int row = rows * turn; row < depth; row += rows * turns)
      multiply_rows<rows>(ring + slabs.offset(slab) + lane * pitch + row, has(Strips - 1), x, z);
    if ((slab + 1) % flush_slabs != 0 && slab + 1 < slabs.count) continue;
    double* const to = product.z_terms + (slabs.chunk * turns + turn) * cols + lane;
#pragma unroll
    for (int strip = 0; strip < Strips; ++strip) {
      if (has(strip)) flush(z[strip], to + strip * side, slab < flush_slabs);
    }
  }
  __pipeline_wait_prior(0);
}

template <int Width>
__global__ void __launch_bounds__(max_warps* warp_size, 1) sum_tiles(const __grid_constant__ Product product) {
  extern __shared__ __align__(16) double ring[];
  const int warp = __shfl_sync(all_lanes, threadIdx.x / warp_size, 0);  // tells the compiler that it is uniform
  const Slabs slabs(product);
  if (warp >= product.assignment.tile_warps) return copy_and_multiply<Width>(product, slabs, ring);
  const int tile = product.assignment.tiles[blockIdx.x % product.assignment.blocks][warp];
  if (tile >= 0) return accumulate_tile(product, slabs, ring, tile);
  for (int slab = 0; slab < slabs.count; ++slab) Slabs::barrier();
}

/// Warp w runs on scheduler w % 4, and each scheduler has its own tensor core. So the tiles go, from the most work to
/// the least, to the scheduler that will have had the least once its remaining warps have the cheapest tiles.
Assignment assign_tiles(Triangle triangle) {
  const int blocks = ceil_div(triangle.count(), max_tile_warps), tile_warps = ceil_div(triangle.count(), blocks);
  // Two small blocks fit on a multiprocessor.
  const int warps = tile_warps + max_copy_warps / 2 <= max_warps / 2 ? max_warps / 2 : max_warps;
  Assignment assignment{blocks, tile_warps, std::min(max_copy_warps, warps - tile_warps), {}};
  const auto work = [&](int tile) { return __builtin_popcount(needed_products(triangle, tile)); };
  std::vector<std::pair<int, int>> tiles;
  for (int tile = 0; tile < triangle.count(); ++tile) tiles.emplace_back(work(tile), tile);
  std::sort(tiles.rbegin(), tiles.rend());
  std::vector<int> loads(blocks * schedulers), next_warp(loads.size());
  for (int i = 0; i < std::ssize(loads); ++i) {
    next_warp[i] = i % schedulers;
    loads[i] = ceil_div(tile_warps - next_warp[i], schedulers) * tiles.back().first;
  }
  std::fill_n(&assignment.tiles[0][0], max_sharing_blocks * max_tile_warps, -1);
  for (const auto& [tile_work, tile] : tiles) {
    int best = -1;
    for (int i = 0; i < std::ssize(loads); ++i) {
      if (next_warp[i] < tile_warps && (best < 0 || loads[i] < loads[best])) best = i;
    }
    assignment.tiles[best / schedulers][next_warp[best]] = static_cast<signed char>(tile);
    next_warp[best] += schedulers;
    loads[best] += tile_work - tiles.back().first;
  }
  return assignment;
}

int block_threads(const Assignment& assignment) {
  return (assignment.tile_warps + assignment.copy_warps) * warp_size;
}

int ring_bytes(Index cols) {
  return static_cast<int>(stages * cols * pitch * sizeof(double));
}

}  // namespace
}  // namespace medium

bool supports_medium_gram(Index cols) {
  static const int max_bytes = [] {
    cudaFuncAttributes compiled{};
    device::check(cudaFuncGetAttributes(&compiled, medium::sum_tiles<2>), "cudaFuncGetAttributes");
    if (compiled.ptxVersion < 90 || !kernels::matrix_units().are_native<double>()) return 0;
    const int bytes =
        std::min<int>(medium::ring_bytes(tuning::medium_max_cols), device::properties().scratch_bytes - 1024);
    for (const auto kernel : {medium::sum_tiles<1>, medium::sum_tiles<2>})
      device::check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
                    "cudaFuncSetAttribute");
    return bytes;
  }();
  return cols >= medium::side && cols <= tuning::medium_max_cols && medium::ring_bytes(cols) <= max_bytes;
}

MediumGramShape medium_gram_shape(Index cols) {
  const Triangle triangle{static_cast<int>(cols), medium::side};
  const auto assignment = medium::assign_tiles(triangle);
  int resident = 0;
  device::check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
                    &resident, medium::sum_tiles<2>, medium::block_threads(assignment), medium::ring_bytes(cols)),
                "cudaOccupancyMaxActiveBlocksPerMultiprocessor");
  return {triangle, std::max(resident * device::properties().multiprocessors / assignment.blocks, 1),
          assignment.blocks * assignment.copy_warps};
}

void medium_gram_tiles(const Stream& stream, Matrix<const double> a, int chunks, double* tiles, const double* x,
                       double* z_terms) {
  const medium::Product product{a, medium::assign_tiles({static_cast<int>(a.cols), medium::side}), tiles, x, z_terms};
  const auto kernel = is_packed(a.data, 0, a.stride) ? medium::sum_tiles<2> : medium::sum_tiles<1>;
  kernel<<<chunks * product.assignment.blocks, medium::block_threads(product.assignment), medium::ring_bytes(a.cols),
           native(stream.instance())>>>(product);
  device::check(cudaGetLastError(), "the launch of tributary::linalg::sum_tiles");
}

}  // namespace tributary::linalg::cuda
