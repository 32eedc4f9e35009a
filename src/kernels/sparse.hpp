#pragma once

#include <tributary/kernels/sparse_matrix.hpp>
#include <tributary/kernels/views.hpp>

/// Sparse rows. No version adds atomically. The plain one and that for GPUs store the transpose too; that for CPUs
/// gives each thread sums of its own.
namespace tributary::kernels {

/// Puts `a` on the device, and waits for that. On a CPU the result shares `a` rather than copy it.
template <class Real>
std::unique_ptr<SparseMatrix<Real>> make_sparse(const Stream& stream, SharedCsr<Real> a, Version version = tuned);

/// About the most that `make_sparse` takes, beside `a`.
template <class Real>
Footprint sparse_footprint(const SparseShape& shape, Version version = tuned);

/// Queues y = A x, for the columns of `x`. It is fastest on contiguous rows of a multiple of `sparse_strip` elements.
template <class Real>
void multiply(const Stream& stream, SparseMatrix<Real>& a, MatrixView<const Real> x, MatrixView<Real> y);

/// Queues y = AT x.
template <class Real>
void multiply_transposed(const Stream& stream, SparseMatrix<Real>& a, MatrixView<const Real> x, MatrixView<Real> y);

/// Queues the logistic loss and its gradient, as kernels/logistic.hpp defines them. `sums` is one longer than `beta`.
template <class Real>
void loss_and_gradient(const Stream& stream, SparseMatrix<Real>& x, ConstVector<Real> y, ConstVector<Real> beta,
                       Vector<Real> sums);

}  // namespace tributary::kernels
