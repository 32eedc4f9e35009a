#pragma once

#include <tributary/linalg/dense.hpp>
#include <tributary/linalg/gpu/triangle.hpp>
#include <tributary/linalg/tuning.hpp>

/// Tributary's own Gram product in double on Hopper's tensor cores, for matrices whose rows fit in shared memory whole.
namespace tributary::linalg::cuda {

/// Whether this device has those tensor cores, and enough shared memory for this many columns.
bool supports_medium_gram(Index cols);

/// How the rows are divided.
struct MediumGramShape {
  Triangle triangle;
  int chunks;   ///< the chunks of rows that fill the device
  int vectors;  ///< the terms of aT (a x) that each chunk gives
};
MediumGramShape medium_gram_shape(Index cols);

/// Queues the tiles of aT a for each of `chunks` chunks of rows, which interleave by slabs. The chunks' triangles are
/// written one after another at `tiles`. If `x` is not null, the kernel also writes vectors whose sum is aT (a x) to
/// `z_terms`, in the same pass.
void medium_gram_tiles(const Stream& stream, Matrix<const double> a, int chunks, double* tiles, const double* x,
                       double* z_terms);

}  // namespace tributary::linalg::cuda
