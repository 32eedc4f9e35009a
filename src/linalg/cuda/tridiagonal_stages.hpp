#pragma once

#include <tributary/linalg/cuda/tridiagonal.hpp>

/// The kernels among which `tridiagonalise` divides the reduction. Each reflects the leading columns until a matrix of
/// order `remaining` is left, and stores both triangles of that in place, for the next kernel.
///
/// In every kernel, step k reflects column k with (u, tau). It forms p = tau A u in the same pass that applies the
/// previous step's update A -= v wT + w vT, where v is the previous u, and w = p - (tau/2 pT u) u. The pass multiplies
/// by x, the column's tail before it is normalised, so that nothing has to wait for the norm. With the `head` of the
/// column in row h, u = e_h + scale x, and so A u is column h plus scale A x.
namespace tributary::linalg::cuda {

__device__ __forceinline__ double updated(double a, double v_i, double w_i, double v_j, double w_j) {
  return a - v_i * w_j - w_i * v_j;
}

/// The largest order that `reduce_in_cluster` takes on this device.
int max_cluster_order();

/// Queues the rest of a reduction, in one thread-block cluster or one block: tridiagonal_cluster.cpp.
void reduce_in_cluster(const Stream& stream, Reduction reduction);

/// Whether `reduce_in_tiles` can take a matrix of this order on this device.
bool supports_tiles(Index order);

/// The number of doubles that `reduce_in_tiles` needs in `work`, for this order or any lower one.
Index tiles_work_size(Index order);

/// Queues the start of a reduction, on the whole device or its share of that: tile_layout.cpp.
void reduce_in_tiles(const Stream& stream, const Reduction& reduction, int remaining, double* work,
                     Index concurrent_streams);

}  // namespace tributary::linalg::cuda
