#pragma once

#include <tributary/kernels/accuracy.hpp>
#include <tributary/kernels/views.hpp>
#include <tributary/kernels/workspace.hpp>

/// Matrix products. To transpose an operand, pass `transposed(a)`. With a `beta` of 0, the output is not read.
namespace tributary::kernels {

/// Queues c = alpha a b + beta c.
template <class Real>
void multiply(const Stream& stream, Real alpha, MatrixView<const Real> a, MatrixView<const Real> b, Real beta,
              MatrixView<Real> c, const Workspace& workspace, Version version = tuned);

/// Queues the addition of alpha aT a to the upper triangle of `g`, in half the work of a whole product.
template <class Real>
void add_gram(const Stream& stream, Real alpha, MatrixView<const Real> a, MatrixView<Real> g,
              const Workspace& workspace, Version version = tuned);

/// For more rows than this allows, join the results of several calls with `move_into_sum`.
GramAccuracy gram_accuracy(Index cols, const Workspace& workspace, Version version = tuned);

/// Queues y = a x + beta y. It has no plain version.
template <class Real>
void multiply_vector(const Stream& stream, MatrixView<const Real> a, ConstVector<Real> x, Real beta, Vector<Real> y,
                     const Workspace& workspace, Version version = tuned);

/// Queues the addition of all the other columns of `a` to its first, which must be contiguous, with compensation.
template <class Real>
void sum_into_first_column(const Stream& stream, MatrixView<Real> a, const Workspace& workspace);

}  // namespace tributary::kernels
