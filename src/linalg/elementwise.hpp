#pragma once

#include <tributary/linalg/dense.hpp>

/// Matrix operations that need no library, and are the same on both dense paths.
namespace tributary::linalg {

enum class Part {
  all,
  upper,      ///< the upper triangle, with zeros below it
  symmetric,  ///< the upper triangle, mirrored
};

/// Queues `to` = 2^exponent `from`. Elements of `to` beyond the shape of `from` become zero.
/// The two may be one matrix, and either may be in pinned memory.
template <class Real>
void copy(const Stream& stream, Matrix<const Real> from, Matrix<Real> to, Part part = Part::all, int exponent = 0);

/// Queues `*largest` = the greatest magnitude in `a`; infinity if it holds a NaN.
template <class Real>
void largest_magnitude(const Stream& stream, Matrix<const Real> a, Real* largest);

}  // namespace tributary::linalg
