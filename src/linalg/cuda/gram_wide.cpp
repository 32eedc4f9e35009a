// The Gram matrix of many columns in double, on Hopper's tensor cores.
//
// A block accumulates one 128 x 128 tile over one chunk of rows, and each of its eight warps 64 x 32 entries of that
// tile. Slabs of the tile's two strips of columns stream through a ring buffer in shared memory, with several
// asynchronous copies in flight. In a tile on the diagonal, warps skip what is below the diagonal. Two would have
// nothing left, so they compute the matrix-vector product a x instead.
#include <tributary/linalg/cuda/gram_wide.hpp>

#include <cuda_pipeline.h>

#include <tributary/device/gpu/native.hpp>
#include <tributary/device/matrix_units.hpp>
#include <tributary/device/runtime.hpp>
#include <tributary/kernels/matrix_units.hpp>

namespace tributary::linalg::cuda {
namespace wide {
namespace {

using device::warp_size;

constexpr int side = tuning::wide_tile_side, threads = tuning::wide_threads;
constexpr int depth = tuning::wide_slab_rows, stages = tuning::wide_stages, flush_rows = tuning::wide_flush_rows;
constexpr int pitch = depth + 4;  // the padding puts four neighbouring columns in different banks
constexpr int slab_entries = 2 * side * pitch, ring_bytes = stages * slab_entries * sizeof(double);

struct Product {
  Matrix<const double> a;
  Triangle triangle;
  Index chunk_rows;
  double* tiles;
  const double* x;
  double* y_parts;
};

/// A block's chunk and tile. Tiles on the diagonal take less time, so they come last, to fill the last wave evenly.
struct Assignment {
  __device__ Assignment(Triangle triangle, int chunks) {
    const int on_diagonal = triangle.tiles_per_side(), above = triangle.count() - on_diagonal;
    const int block = blockIdx.x, late = block - chunks * above;
    if (late >= 0) {
      chunk = late / on_diagonal;
      position = {late % on_diagonal, late % on_diagonal};
    } else {
      chunk = block / above;
      position = Triangle::position_of(block % above);
      ++position.column;
    }
  }

  int chunk;
  Triangle::Position position;
};

/// One thread's part in copying slabs: `Width` rows of regularly spaced columns. Rows past the chunk are filled with
/// zeros.
template <int Width>
class SlabLoader {
 public:
  __device__ SlabLoader(const Product& product, Triangle::Position position, Index first, int rows, const double* ring)
      : stride_(product.a.stride), rows_(rows - copy_row()), is_diagonal_(position.row == position.column) {
    const double* const base = product.a.data + first + copy_row() + copy_col() * stride_;
    strips_[0] = base + product.triangle.start(position.row) * stride_;
    strips_[1] = base + product.triangle.start(position.column) * stride_;
    to_ = __cvta_generic_to_shared(ring + copy_col() * pitch + copy_row());
  }

  __device__ void prefetch(int slab_index) const {
    const int bytes = sizeof(double) * max(0, min(Width, rows_ - slab_index * depth));
#pragma unroll
    for (int col = 0; col < 2 * side; col += threads * Width / depth) {
      if (col >= side && is_diagonal_) continue;
      const unsigned to = to_ + sizeof(double) * (slab_index % unsigned{stages} * slab_entries + col * pitch);
      [[maybe_unused]] const double* const from = strips_[col / side] + slab_index * depth + col % side * stride_;
#if __CUDA_ARCH__ >= 800
      if constexpr (Width == 2) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes));
      } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(to), "l"(from), "r"(bytes));
      }
#else
      static_cast<void>(to + bytes);
#endif
    }
    __pipeline_commit();
  }

  /// Waits for the oldest slab in flight. Warps reach this barrier from different loops. PTX allows that only for the
  /// barrier that is not `.aligned`, which rules out both __syncthreads and bar.sync.
  __device__ static void wait_for_slab() {
    __pipeline_wait_prior(stages - 2);
    asm volatile("barrier.sync 0;" ::: "memory");
  }

 private:
  __device__ static int copy_row() {
    return threadIdx.x % (depth / Width) * Width;
  }
  __device__ static int copy_col() {
    return threadIdx.x / (depth / Width);
  }

  const double* strips_[2];
  Index stride_;
  int rows_;
  unsigned to_;
  bool is_diagonal_;
};

/// Multiplies 64 columns, which start at `columns` in each slab, by the elements of x that the lanes hold in `weights`.
template <int Width>
__device__ void multiply_by_x(const SlabLoader<Width>& loader, const double* columns, const double (&weights)[16],
                              int rows, double* y_part) {
  const int line = threadIdx.x % warp_size / 4, term = threadIdx.x % 4;
  for (int slab_index = 0; slab_index * depth < rows; ++slab_index) {
    loader.prefetch(slab_index + stages - 1);
    const double* const slab = columns + slab_index % unsigned{stages} * slab_entries + term * pitch + line;
    double upper[2][2] = {}, lower[2][2] = {};
#pragma unroll
    for (int i = 0; i < 16; ++i)
      device::mma_16x8(upper[i % 2], lower[i % 2], slab[4 * i * pitch], slab[4 * i * pitch + 8], weights[i]);
    const int row = slab_index * depth + line + 8 * term;
    if (y_part != nullptr && term < 2 && row < rows)
      y_part[row] = term == 0 ? upper[0][0] + upper[1][0] : lower[0][0] + lower[1][0];
    loader.wait_for_slab();
  }
}

/// Accumulates one warp's part of a tile. `left` and `right` point to the lane's first operands in the first slab, and
/// `to` to its first output. The part's first column is `Shift` columns to the right of the diagonal, or more if that
/// is 64.
template <int Shift, int Width>
__device__ void accumulate_tile(const SlabLoader<Width>& loader, const double* left, const double* right, int rows,
                                double* to) {
  constexpr int steps = depth / 4;
  double sums[4][8][2] = {}, lefts[2][8], rights[2][4];
  const auto fetch = [&](int half, int at) {
#pragma unroll
    for (int j = 0; j < 4; ++j) rights[half][j] = right[at + 8 * j * pitch];
#pragma unroll
    for (int i = 0; i < 8; ++i) lefts[half][i] = left[at + 8 * i * pitch];
  };
  fetch(0, 0);
  const int chunk_slabs = (rows + depth - 1) / depth;
  for (int done = 0; done < chunk_slabs; done += flush_rows / depth) {
#pragma unroll 1
    for (int slab_index = done; slab_index < min(chunk_slabs, done + flush_rows / depth); ++slab_index) {
#pragma unroll
      for (int step = 0; step < steps; ++step) {
        // The next step's operands are loaded before this step's are multiplied.
        if (step + 1 == steps) loader.wait_for_slab();
        fetch((step + 1) % 2,
              (slab_index + (step + 1) / steps) % unsigned{stages} * slab_entries + (step + 1) % steps * 4);
#pragma unroll
        for (int i = 0; i < 8; i += 2) {
#pragma unroll
          for (int j = 0; j < 4; ++j) {
            if (8 * i > Shift + 8 * j) continue;
            device::mma_16x8(sums[j][i], sums[j][i + 1], lefts[step % 2][i], lefts[step % 2][i + 1],
                             rights[step % 2][j]);
          }
        }
        if (step == 0) loader.prefetch(slab_index + stages - 1);
      }
    }
#pragma unroll
    for (int e = 0; e < 64; ++e) {
      double& sum = sums[e / 16][e / 2 % 8][e % 2];
      double* const entry = to + (e / 16 * 8 + e % 2) * side + e / 2 % 8 * 8;
      // No other lane adds to this address, so the order is fixed; the atomic only avoids waiting for a load.
      if (done == 0) *entry = sum;
      if (done > 0) atomicAdd(entry, sum);
      sum = 0;
    }
  }
}

template <int Width>
__global__ void __launch_bounds__(threads, 1) sum_tile(Product product) {
  extern __shared__ __align__(16) double ring[];
  const int warp = threadIdx.x / warp_size, line = threadIdx.x % warp_size / 4, term = threadIdx.x % 4;
  const auto triangle = product.triangle;
  const Assignment assignment(triangle, gridDim.x / triangle.count());
  const auto position = assignment.position;
  const bool is_diagonal = position.row == position.column;
  // Warps w and w + 4 share a tensor core. On the diagonal, this order gives each pair the same amount of work.
  const int part = is_diagonal ? 0x54713260 >> 4 * warp & 7 : warp;
  const int first_row = part / 4 * 64, first_col = part % 4 * 32;
  const Index first = assignment.chunk * product.chunk_rows;
  const auto rows = static_cast<int>(kernels::min(product.chunk_rows, product.a.rows - first));
  const SlabLoader<Width> loader(product, position, first, rows, ring);
  for (int slab_index = 0; slab_index + 1 < stages; ++slab_index) loader.prefetch(slab_index);
  loader.wait_for_slab();
  if (is_diagonal && first_row > first_col) {
    const int half = part % 2;
    double weights[16];
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      // The last tile overlaps the one before it, which already multiplies the shared columns.
      const int col = triangle.start(position.row) + 64 * half + 4 * i + term;
      weights[i] = product.x != nullptr && col >= position.row * side ? product.x[col] : 0;
    }
    double* const y_part = product.y_parts + (2 * position.row + half) * product.a.rows + first;
    return multiply_by_x(loader, ring + 64 * half * pitch, weights, rows, product.x != nullptr ? y_part : nullptr);
  }
  const double* const base = ring + line * pitch + term;
  const double *const left = base + first_row * pitch, *const right =
                                                           base + ((is_diagonal ? 0 : side) + first_col) * pitch;
  const Index tile = Index{assignment.chunk} * triangle.count() + Triangle::number(position.row, position.column);
  double* const to = product.tiles + (tile * side + first_col + 2 * term) * side + first_row + line;
  if (is_diagonal && first_col == first_row) return accumulate_tile<0>(loader, left, right, rows, to);
  if (is_diagonal && first_col == first_row + 32) return accumulate_tile<32>(loader, left, right, rows, to);
  accumulate_tile<64>(loader, left, right, rows, to);
}

template <int Width>
void launch_tiles(const Stream& stream, const Product& product, Index chunks) {
  static const auto status =
      cudaFuncSetAttribute(sum_tile<Width>, cudaFuncAttributeMaxDynamicSharedMemorySize, ring_bytes);
  device::check(status, "cudaFuncSetAttribute");
  sum_tile<Width><<<chunks * product.triangle.count(), threads, ring_bytes, native(stream.instance())>>>(product);
  device::check(cudaGetLastError(), "the launch of tributary::linalg::sum_tile");
}

}  // namespace
}  // namespace wide

bool supports_wide_gram() {
  static const bool has = [] {
    cudaFuncAttributes kernel{};
    device::check(cudaFuncGetAttributes(&kernel, wide::sum_tile<2>), "cudaFuncGetAttributes");
    return kernel.ptxVersion >= 90 && kernels::matrix_units().are_native<double>() &&
           device::properties().scratch_bytes > wide::ring_bytes + 1024;
  }();
  return has;
}

void wide_gram_tiles(const Stream& stream, Matrix<const double> a, Index chunk_rows, double* tiles, const double* x,
                     double* y_parts) {
  const Index chunks = kernels::ceil_div(a.rows, chunk_rows);
  const wide::Product product{a, {static_cast<int>(a.cols), wide::side}, chunk_rows, tiles, x, y_parts};
  is_packed(a.data, 0, a.stride) ? wide::launch_tiles<2>(stream, product, chunks)
                                 : wide::launch_tiles<1>(stream, product, chunks);
}

}  // namespace tributary::linalg::cuda
