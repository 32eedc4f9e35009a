#pragma once

#include <tributary/device/stream.hpp>
#include <tributary/linalg/tuning.hpp>

/// Tributary's own reduction to tridiagonal form for NVIDIA GPUs. It is CUDA because Kokkos has neither cooperative
/// launches nor thread-block clusters.
namespace tributary::linalg::cuda {

/// A Householder reduction. `matrix` is symmetric, with both triangles filled, and is destroyed. Its largest entries
/// must neither overflow nor underflow when squared.
struct Reduction {
  double* matrix;
  int order, stride;
  double *diagonal, *off_diagonal;
  /// If not null, this and the lower triangle of `matrix` receive the reflectors, as LAPACK's sytrd stores them.
  double* tau;
  /// Whether entry (i, j) is zero wherever i + j is even. The reduction keeps that pattern, and can skip those zeros.
  bool is_bipartite;

  /// What is left to do once the trailing matrix has order `remaining`.
  Reduction rest(int remaining) const {
    const int done = order - remaining;
    return {matrix + done * (stride + Index{1}),   remaining,   stride, diagonal + done, off_diagonal + done,
            tau == nullptr ? nullptr : tau + done, is_bipartite};
  }
};

/// Whether `tridiagonalise` takes a matrix of this order on this device.
bool supports_tridiagonalise(Index order);

/// The number of doubles that `tridiagonalise` needs in `work`, for this order or any lower one.
Index tridiagonalise_work_size(Index order);

/// Queues the reduction. As far as it can, it leaves room on the device for `concurrent_streams` of them at once.
void tridiagonalise(const Stream& stream, const Reduction& reduction, double* work, Index concurrent_streams);

}  // namespace tributary::linalg::cuda
