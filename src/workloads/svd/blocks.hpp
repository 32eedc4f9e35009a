#pragma once

#include <tributary/device/random.hpp>
#include <tributary/linalg/dense.hpp>

/// Small kernels on blocks of vectors.
namespace tributary::svd {

/// Queues `to` = the transpose of `from`.
template <class Real>
void transpose(const Stream& stream, linalg::Matrix<const Real> from, linalg::Matrix<Real> to);

/// Queues a(i, j) -= left[i] right[j].
template <class Real>
void subtract_outer(const Stream& stream, const Real* left, const Real* right, linalg::Matrix<Real> a);

/// Queues rows `first_row` onwards of a matrix that is uniform in [-1, 1).
template <class Real>
void fill_random(const Stream& stream, Random random, Index first_row, linalg::Matrix<Real> a);

}  // namespace tributary::svd
