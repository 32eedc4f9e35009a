#pragma once

#include <tributary/device/stream.hpp>

/// Eigenvalues of a symmetric matrix without a wait on the host: a reduction to tridiagonal form, then bisection.
namespace tributary::linalg::cuda {

inline constexpr Index max_resident_order = 2048;

/// Whether this device's registers and shared memory hold a matrix of this order, as `tridiagonalise` needs.
bool fits_on_chip(Index order);

/// The doubles that `tridiagonalise` needs as its `mailbox`.
Index mailbox_size(Index order);

/// Queues a Householder reduction of the full symmetric `matrix` as one kernel. Its largest entries must be small and
/// large enough to square.
void tridiagonalise(const Stream& stream, const double* matrix, Index order, double* diagonal, double* beside,
                    double* mailbox);

/// Queues the `count` largest eigenvalues of a symmetric tridiagonal matrix, each to within rounding of its norm; NaN
/// if it is not finite. Destroys both arrays, which must have `order` elements.
template <class Real>
void bisect(const Stream& stream, double* diagonal, double* beside, Index order, Real* values, Index count);

}  // namespace tributary::linalg::cuda
