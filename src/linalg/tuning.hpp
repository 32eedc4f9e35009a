#pragma once

#include <cstdint>

/// Every tuned shape and threshold of the dense paths: the one file to change for a new vendor's library. The GPU
/// values were chosen on an H100 with cuBLAS. A port to AMD or Intel needs only the first two sections, since the
/// others are for CUDA, the host and Kokkos Kernels. Tributary's Kokkos kernels are tuned in ../kernels/dense and
/// ../kernels/factorise.
namespace tributary::linalg::tuning {

// The Gram product by a GPU vendor's batched gemm: gpu/gram.cpp.

/// Up to this many columns, most of a library's tile would be padding, so Tributary's Kokkos kernel runs instead.
inline constexpr int kokkos_gram_max_cols = 16;
/// The side of the tiles into which the triangle is divided. Each tile of each chunk of rows is one gemm of the batch.
inline constexpr int batch_tile_side = 64;
/// The rows of a chunk: short with up to `batch_few_tiles` tiles, and long with more. Each chunk's sums are written and
/// read again. With few tiles, that costs less than the two extra passes with which svd would measure the error of long
/// chunks; with many tiles it costs more. Both lengths must be multiples of 4, which keeps the chunks aligned.
inline constexpr int batch_few_tiles = 6, batch_short_chunk_rows = 512, batch_long_chunk_rows = 4096;
/// A matrix with few rows gets shorter chunks, so as to fill the device for this many waves, but none shorter than
/// `batch_min_chunk_rows`, which must be at least 4.
inline constexpr int batch_waves = 4, batch_min_chunk_rows = 128;
/// The tiles of partial sums that the workspace holds per multiprocessor: enough that a batch's last wave hardly
/// matters.
inline constexpr int batch_tiles_per_multiprocessor = 32;
/// The most products in one batch, which sizes the arrays of pointers.
inline constexpr int batch_max_products = 16384;
/// From this many tiles per multiprocessor, the library's syrk fills the device in double, and no batch is needed.
inline constexpr int syrk_min_tiles_per_multiprocessor = 3;
/// The batches whose results one call may add up before the caller must use compensated summation.
inline constexpr int gram_batches = 16;

// A GPU vendor's products in mixed precision: gpu/products.cpp and gpu/algorithm_choice.cpp.

/// The sums that are held at a time where the library cannot apply the epilogue, enough for products that fill a GPU.
inline constexpr std::int64_t matmul_sums_entries = 8 << 20;
/// A smaller product takes as long as its launch, so its algorithms are not timed.
inline constexpr double matmul_min_timed_flops = 1e8;
/// Algorithms are timed in this many turns of about this length, or in fewer once the budget is spent.
inline constexpr int matmul_turns = 3;
inline constexpr double matmul_turn_seconds = 2e-4, matmul_budget_seconds = 0.05;
/// Another algorithm replaces the library's first choice only if it takes less than this share of its time.
inline constexpr double matmul_max_time_ratio = 0.98;
/// A product that adds to its own result is timed with a spare result of at most this size, or else not at all.
inline constexpr std::int64_t matmul_max_spare_bytes = 64 << 20;

// CUDA only: the Gram product of few columns on tensor cores, cuda/gram_narrow.cpp.

/// With fewer columns, half or more of an 8 x 8 tile would be padding, and the Kokkos kernel runs instead.
inline constexpr int narrow_min_cols = 5;
/// The most groups of eight columns. A warp holds the whole triangle in registers.
inline constexpr int narrow_max_groups = 8;
/// The warps of a block. One block runs on each multiprocessor.
inline constexpr int narrow_warps = 8;
/// The rows of a slab, so that slabs of any width have about the same size. It must be a multiple of four rows per
/// warp, and must divide twice the threads of a block.
template <int Groups>
inline constexpr int narrow_slab_rows = Groups > 4   ? 64
                                        : Groups > 2 ? 128
                                                     : 256;
/// The slabs in the ring buffer, at least 2, and the bytes for each. Their product must fit in shared memory; if it
/// does not, the kernel is not used.
inline constexpr int narrow_stages = 4, narrow_max_slab_bytes = 34 << 10;
/// The rows that a warp accumulates in registers, a multiple of its rows per slab, and the number of such chunks that
/// it adds in global memory. They bound the rounding error.
inline constexpr int narrow_chunk_rows = 384, narrow_chunks = 128;

// CUDA only: the Gram product of up to a few hundred columns on Hopper's tensor cores, cuda/gram_medium.cpp.

/// The most columns: a multiple of 32, and at most 256.
inline constexpr int medium_max_cols = 256;
/// The rows of a slab, 16 or 32, and the slabs in the ring buffer, at least 2. Widths for which they do not fit in
/// shared memory are left to the other kernels.
inline constexpr int medium_slab_rows = 32, medium_stages = 3;
/// The rows that a warp accumulates in registers, a multiple of a slab's, and the number of such sums that it adds in
/// global memory. They bound the rounding error.
inline constexpr int medium_flush_rows = 512, medium_flushes = 64;

// CUDA only: the Gram product of many columns on Hopper's tensor cores, cuda/gram_wide.cpp.

/// The side of a block's tile, its threads, and the rows of a slab. The kernel's layout of warps is written for these
/// three values, so they cannot change without it.
inline constexpr int wide_tile_side = 128, wide_threads = 256, wide_slab_rows = 16;
/// The slabs in the ring buffer, at least 3. If they do not fit in shared memory, the kernel is not used.
inline constexpr int wide_stages = 4;
/// The rows that a thread accumulates before it adds its sums to global memory, a multiple of a slab's, and the most
/// rows in one launch. They bound the rounding error.
inline constexpr int wide_flush_rows = 2048, wide_max_rows = 1 << 20;
/// The time of one wide tile, in tiles of the batched gemm, which load their operands from the cache twice as often.
inline constexpr double wide_tile_cost = 3.4;
/// The time of a tile on the diagonal, as a share of another tile's.
inline constexpr double wide_diagonal_cost = 0.7;
/// The time to start a block and to write its sums, in rows; and the fewest rows that are worth a block.
inline constexpr int wide_block_overhead_rows = 200, wide_min_chunk_rows = 256;

// CUDA only: the reduction to tridiagonal form, cuda/tile_layout.hpp and cuda/tridiagonal_cluster.cpp.

/// The largest order, at which 15 sets have `tiles_max_side` rows each. Much of the matrix is then read from device
/// memory and written back for every column, whereas cuSOLVER only reads it.
inline constexpr std::int64_t tiles_max_order = 4800;
/// The most rows of a block's tile, a multiple of 64. It sizes the vectors in shared memory.
inline constexpr int tiles_max_side = 320;
/// The kernels that finish a reduction, each of which stops at the next one's order. An order is a multiple of 32, and
/// gives each warp a number of columns that is a power of two, up to 32. The last must have one block, as must all that
/// GPUs without clusters are to use.
struct ClusterStage {
  int order, blocks, warps;
};
inline constexpr ClusterStage cluster_stages[] = {{512, 16, 8}, {256, 16, 4}, {128, 16, 4}, {64, 4, 4}, {32, 1, 4}};
/// Tributary's eigenvectors take dozens of launches at any order, so smaller matrices are left to cuSOLVER.
inline constexpr int own_eigenvectors_min_order = 128;

// CUDA only: the triangular solve of a panel on tensor cores, cuda/substitution.cpp.

/// The columns of a panel, a multiple of 16, and the warps of a block, an even number. A warp holds 16 rows of the
/// panel in registers, and one block runs on each multiprocessor.
inline constexpr int substitution_cols = 128, substitution_warps = 12;

// CUDA only: cuda/library.cpp and cuda/matmul.cpp.

/// The workspace of a cuBLAS handle, which is the size that NVIDIA advises from Hopper on.
inline constexpr int cublas_workspace_bytes = 32 << 20;
/// How many of the algorithms that cuBLASLt suggests for a product are tested and timed.
inline constexpr int cublas_algorithms = 8;

// The host's BLAS: host/vendor.cpp.

/// Up to this many columns, Tributary's Kokkos kernel computes the Gram matrix. A BLAS first packs its operands into
/// panels, which for so few columns takes longer than the arithmetic.
constexpr int host_narrow_gram_cols(int doubles_per_simd_register) {
  return 4 * doubles_per_simd_register + 8;
}
/// The rows of one syrk call, and the calls whose results may be added up without compensation. They bound the rounding
/// error. A BLAS blocks by about this many rows anyway, so the extra calls cost nothing.
inline constexpr int host_gram_chunk_rows = 256, host_gram_chunks = 64;

// The host's Gram product with centring and a vector product: host/fused_gram.cpp.

/// With fewer columns most of a subtile would be padding, and the kernel that vectorises along the rows is faster.
constexpr int fused_gram_min_cols(int simd_width) {
  return simd_width - simd_width / 4;
}
/// Each thread has its own copy of the triangle. Adding those up pays only if a thread has this many rows, or as many
/// rows as columns. The memory of all the copies is limited too.
inline constexpr int fused_gram_thread_rows = 1024;
inline constexpr double fused_gram_max_bytes = 256 << 20;

// The host's LAPACK: lapack_dense.cpp.

/// From this order on, a CPU reduces a symmetric matrix to a band first. The reduction in one stage reads the whole
/// trailing matrix for each column, which is slower once that no longer fits in the L3 cache.
inline constexpr int host_two_stage_min_order = 2048;

// Narrow types on a library that has only f32: widened_products.cpp.

/// The side of the blocks that are widened at a time. Widening then takes little of the time of their product, and
/// that fills a GPU.
constexpr std::int64_t widened_block_side(bool on_host) {
  return on_host ? 1024 : 2048;
}

// Kokkos Kernels: kokkos_kernels.cpp.

/// The columns of one gemm of the Gram product on the host. Narrower panels skip more of the lower triangle.
inline constexpr int kokkos_kernels_gram_panel = 128;
/// The largest triangle that is solved by substitution, without being halved again.
inline constexpr int kokkos_kernels_substitution_cols = 16;

}  // namespace tributary::linalg::tuning
