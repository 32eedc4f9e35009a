#pragma once

#include <tributary/linalg/cuda/tridiagonal_stages.hpp>

/// How the two cooperative reductions spread a matrix over the device.
///
/// Rows and columns are numbered from the end, so that the matrix shrinks towards index 0, and are dealt in turn to a
/// few sets. Each block holds the tile of one pair of sets: its first entries in registers, the next in shared memory,
/// and any others in global memory. The blocks exchange vectors through global memory, once per step.
namespace tributary::linalg::cuda::tiles {

// A block's threads form a square, and each holds one entry of every "unit" of that size. Units in memory are stored
// and processed in square "patches".
inline constexpr int unit_side = 16, threads = unit_side * unit_side;
inline constexpr int patch_units = 4, patch_side = patch_units * unit_side, patch_entries = patch_side * patch_side;
inline constexpr int register_units = 8, register_side = register_units * unit_side;
inline constexpr int register_patches = register_units * register_units / (patch_units * patch_units);
inline constexpr int max_side = tuning::tiles_max_side;

/// The most blocks, and the most tiles that have terms for one set: in a triangle, and in a bipartite matrix.
inline constexpr int max_blocks = 128, max_partners = 15, max_bipartite_partners = 11;

/// Each scalar has its own sector of the L2 cache, since writes to one sector wait for each other.
inline constexpr int sector = 4;

/// What the blocks publish in one step.
struct Slots {
  double quadratics[max_blocks][sector];  ///< each block's term of xT A x
  double squares[32][sector];             ///< each set's term of xT x, and the head
  /// For each set: its partners' terms of A x, and last its part of the head's column.
  double vectors[2 * max_bipartite_partners][max_partners + 1][max_side];
};

/// The start of the working memory. The patches in global memory follow it.
struct Work {
  Slots steps[2];
  double magnitudes[max_blocks];
};

struct Layout {
  int sets, blocks, shared_patches, global_patches;
};

/// The argument of both kernels.
struct Task {
  Reduction reduction;
  Layout layout;
  int remaining;
  Work* work;
};

/// A kernel, and the bytes of dynamic shared memory that it needs before its patches.
struct Kernel {
  void (*function)(Task);
  int own_bytes;
};
Kernel tridiagonal_kernel();
Kernel bidiagonal_kernel();

}  // namespace tributary::linalg::cuda::tiles
