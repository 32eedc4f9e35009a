#pragma once

#include <tributary/linalg/dense.hpp>

namespace tributary::svd {

/// Queues g(j, j) += relative * g(j, j) + absolute.
template <class Real>
void shift_diagonal(const Stream& stream, linalg::Matrix<Real> g, Real relative, Real absolute);

/// Queues the division of each column of `v` by the square root of its entry in `squares`.
template <class Real>
void divide_by_roots(const Stream& stream, linalg::Matrix<Real> v, const Real* squares);

/// Queues rows `first_row` onwards of generated matrix number `which`, uniform in [0, 1).
template <class Real>
void fill_uniform(const Stream& stream, linalg::Matrix<Real> a, std::uint64_t seed, Index which, Index first_row);

/// Fills rows `first_row` onwards of a `rows`-row matrix whose singular values fall geometrically from 1 to
/// 1 / `condition`. Its singular vectors are cosines with random signs, so every entry mixes all the values.
template <class Real>
void fill_conditioned(const Stream& stream, linalg::Path path, linalg::Matrix<Real> a, std::uint64_t seed, Index which,
                      Index first_row, Index rows, double condition);

}  // namespace tributary::svd
