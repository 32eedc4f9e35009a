#pragma once

#include <tributary/kernels/accuracy.hpp>
#include <tributary/kernels/workspace.hpp>
#include <tributary/linalg/dense.hpp>

/// Tributary's own Gram product of a few columns in double, on the matrix units, which Kokkos cannot reach.
namespace tributary::linalg::cuda {

/// Whether this device has those units and enough shared memory, and a warp's registers hold the triangle.
bool fits_in_warp(Index cols);

kernels::GramAccuracy warp_gram_accuracy(const kernels::Workspace& workspace);

/// Adds aT a to the upper triangle of `g`, in one pass that is bound by reading `a`.
void add_gram_by_warps(const Stream& stream, Matrix<const double> a, Matrix<double> g,
                       const kernels::Workspace& workspace);

}  // namespace tributary::linalg::cuda
