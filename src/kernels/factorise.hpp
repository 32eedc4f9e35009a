#pragma once

#include <tributary/kernels/views.hpp>
#include <tributary/kernels/workspace.hpp>

/// Factorisations, wholly on the device: the host never waits for one.
namespace tributary::kernels {

/// Queues the replacement of the upper triangle of `g` by R, where g = RT R. If `g` is not positive definite, `failed`
/// becomes 1; otherwise it is left alone.
template <class Real>
void cholesky(const Stream& stream, MatrixView<Real> g, Scalar<int> failed, const Workspace& workspace);

/// Queues b = b inverse(r), where only the upper triangle of `r` is read.
template <class Real>
void solve_right(const Stream& stream, MatrixView<const Real> r, MatrixView<Real> b, const Workspace& workspace);

/// Queues Householder QR, stored as LAPACK's geqrf stores it. `tau` has an element for each row or each column,
/// whichever are fewer.
template <class Real>
void qr(const Stream& stream, MatrixView<Real> a, Vector<Real> tau, const Workspace& workspace);

/// Queues c = Q c, for the Q that `qr` left in `a` and `tau`.
template <class Real>
void apply_q(const Stream& stream, MatrixView<const Real> a, ConstVector<Real> tau, MatrixView<Real> c,
             const Workspace& workspace);

/// Queues the eigenvalues of the symmetric matrix whose upper triangle `g` holds: descending, each to within rounding
/// of the largest in size, and NaN if the matrix is not finite.
template <class Real>
void eigenvalues(const Stream& stream, MatrixView<const Real> g, Vector<Real> values, const Workspace& workspace);

/// The same for the singular values of square `a`. One that is zero may come out as a rounding below it.
template <class Real>
void singular_values(const Stream& stream, MatrixView<const Real> a, Vector<Real> values, const Workspace& workspace);

/// Queues the largest eigenvalues of a symmetric tridiagonal matrix, as many as `values` holds, by bisection. Both
/// bands have an element for each row, the last of `beside` being spare, and both are destroyed. `sharers` streams do
/// this at once.
template <class Real>
void bisect(const Stream& stream, Vector<double> diagonal, Vector<double> beside, Vector<Real> values,
            Index sharers = 1);

}  // namespace tributary::kernels
