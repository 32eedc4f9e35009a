#include <tributary/linalg/elementwise.hpp>

#include <cmath>
#include <limits>

#include <tributary/linalg/entries.hpp>

namespace tributary::linalg {

template <class Real>
void copy(const Stream& stream, Matrix<const Real> from, Matrix<Real> to, Part part, int exponent) {
  // In two steps, since 2^exponent itself may be out of range.
  const Real first = std::ldexp(Real(1), exponent / 2), second = std::ldexp(Real(1), exponent - exponent / 2);
  for_each_entry(
      stream, "tributary::linalg::copy", to.rows, to.cols, KOKKOS_LAMBDA(Index i, Index j) {
        const bool is_zero = i >= from.rows || j >= from.cols || (part == Part::upper && i > j);
        const Index at = part == Part::symmetric && i > j ? j + i * from.stride : i + j * from.stride;
        to.data[i + j * to.stride] = is_zero ? Real(0) : from.data[at] * first * second;
      });
}

template <class Real>
void largest_magnitude(const Stream& stream, Matrix<const Real> a, Real* largest) {
  constexpr Real infinity = std::numeric_limits<Real>::infinity();
  // One more than the rows, so that a matrix without any gives zero.
  reduce(
      stream, "tributary::linalg::largest_magnitude", a.rows + 1,
      KOKKOS_LAMBDA(Index i, Real & most) {
        if (most < 0) most = 0;
        for (Index j = 0; j < a.cols && i < a.rows; ++j) {
          const Real size = compat::math::fabs(a.data[i + j * a.stride]);
          if (!(size <= most)) most = size < infinity ? size : infinity;
        }
      },
      Kokkos::Max<Real, MemorySpace>(Scalar<Real>(largest)));
}

template void copy(const Stream&, Matrix<const float>, Matrix<float>, Part, int);
template void copy(const Stream&, Matrix<const double>, Matrix<double>, Part, int);
template void largest_magnitude(const Stream&, Matrix<const float>, float*);
template void largest_magnitude(const Stream&, Matrix<const double>, double*);

}  // namespace tributary::linalg
