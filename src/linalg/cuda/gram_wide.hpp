#pragma once

#include <tributary/linalg/dense.hpp>
#include <tributary/linalg/gpu/triangle.hpp>

/// Tributary's own Gram product of many columns in double, on Hopper's matrix units.
namespace tributary::linalg::cuda {

inline constexpr int wide_side = 128;
/// The most rows that a thread adds one after another.
inline constexpr int wide_run = 2048;

/// Whether this device has those units and enough shared memory.
bool has_wide_tiles();

/// Queues the tiles of aT a for each chunk of `length` rows, a multiple of 16, one triangle after another at `tiles`.
/// With an `x`, it also leaves columns at `images` whose sum is a x, two for each column of tiles. That takes no
/// longer.
void form_wide_tiles(const Stream& stream, Matrix<const double> a, Index length, double* tiles, const double* x,
                     double* images);

}  // namespace tributary::linalg::cuda
