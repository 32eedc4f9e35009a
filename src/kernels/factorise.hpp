#pragma once

#include <tributary/kernels/views.hpp>
#include <tributary/kernels/workspace.hpp>

/// Factorisations that run entirely on the device, so the host never waits for one. In formulas, RT is the transpose of
/// R.
namespace tributary::kernels {

/// Queues the replacement of the upper triangle of `g` by R, where g = RT R. If `g` is not positive definite, `failed`
/// becomes 1; otherwise it is left alone.
template <class Real>
void cholesky(const Stream& stream, MatrixView<Real> g, Scalar<int> failed, const Workspace& workspace);

/// Queues b = b inverse(r), where only the upper triangle of `r` is read.
template <class Real>
void solve_right(const Stream& stream, MatrixView<const Real> r, MatrixView<Real> b, const Workspace& workspace);

/// Queues a Householder QR factorisation, stored as LAPACK's geqrf stores it. `tau` has min(rows, columns) elements.
template <class Real>
void qr(const Stream& stream, MatrixView<Real> a, Vector<Real> tau, const Workspace& workspace);

/// Queues c = Q c, for the Q that `qr` left in `a` and `tau`.
template <class Real>
void apply_q(const Stream& stream, MatrixView<const Real> a, ConstVector<Real> tau, MatrixView<Real> c,
             const Workspace& workspace);

/// Queues the eigenvalues of the symmetric matrix whose upper triangle is in `g`, in descending order. The error of
/// each is at the rounding level of the largest magnitude. They are NaN if the matrix is not finite.
template <class Real>
void eigenvalues(const Stream& stream, MatrixView<const Real> g, Vector<Real> values, const Workspace& workspace);

/// Queues the same eigenvalues, and their eigenvectors as the columns of `v`. It needs a workspace with `eigenvectors`,
/// and is tuned only for GPUs.
template <class Real>
void eigenvectors(const Stream& stream, MatrixView<const Real> g, Vector<Real> values, MatrixView<Real> v,
                  const Workspace& workspace);

/// Queues the singular values of square `a`, with the order and accuracy of `eigenvalues`. A singular value of zero may
/// come out negative by a rounding error.
template <class Real>
void singular_values(const Stream& stream, MatrixView<const Real> a, Vector<Real> values, const Workspace& workspace);

/// Queues the largest eigenvalues of a symmetric tridiagonal matrix by bisection, as many as `values` holds. `diagonal`
/// and `off_diagonal` each have one element per row; the last of `off_diagonal` is working space. Both are overwritten.
/// `concurrent_streams` is the number of streams that run this kernel at the same time.
template <class Real>
void bisect(const Stream& stream, Vector<double> diagonal, Vector<double> off_diagonal, Vector<Real> values,
            Index concurrent_streams = 1);

}  // namespace tributary::kernels
