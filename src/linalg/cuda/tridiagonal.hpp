#pragma once

#include <tributary/device/stream.hpp>

/// Eigenvalues of a symmetric matrix without a wait on the host: a reduction to tridiagonal form, then bisection.
namespace tributary::linalg::cuda {

/// The largest order that `tridiagonalise` takes.
inline constexpr Index max_resident_order = 2048;

/// The doubles that `tridiagonalise` needs as its `mailbox`.
constexpr Index mailbox_size(Index order) {
  return order * (order + 1);
}

/// Queues a Householder reduction of the full symmetric `matrix`, which it destroys, as one kernel. Its entries must
/// be small and large enough to square.
void tridiagonalise(const Stream& stream, double* matrix, Index order, double* diagonal, double* beside,
                    double* mailbox);

/// Queues the `count` largest eigenvalues of a symmetric tridiagonal matrix, each to within rounding of its norm.
/// They are NaN if the matrix is not finite.
template <class Real>
void bisect(const Stream& stream, const double* diagonal, const double* beside, Index order, Real* values, Index count);

}  // namespace tributary::linalg::cuda
