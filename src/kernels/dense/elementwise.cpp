#include <tributary/kernels/elementwise.hpp>

#include <cmath>
#include <limits>

#include <tributary/kernels/dense/tuning.hpp>
#include <tributary/kernels/team/for_each_entry.hpp>

namespace tributary::kernels {

template <class Real>
void copy(const Stream& stream, MatrixView<const Real> from, MatrixView<Real> to, Part part, int exponent) {
  constexpr const char* label = "tributary::kernels::copy";
  if (part == Part::symmetric) require_shape(label, "a symmetric matrix", from, cols_of(from), cols_of(from));
  // The scale is applied as two factors, because 2^exponent itself may be out of range.
  const Real first = std::ldexp(Real(1), exponent / 2), second = std::ldexp(Real(1), exponent - exponent / 2);
  // A GPU thread takes a few columns, and loads them all before it stores any, to keep more bytes in flight.
  constexpr int width = runs_on_host ? 1 : 4;
  for_each_entry(
      stream, label, block(to, 0, rows_of(to), 0, ceil_div(cols_of(to), width)), KOKKOS_LAMBDA(Index i, Index group) {
        Real entries[width];
        for (int k = 0; k < width; ++k) {
          const Index j = group * width + k;
          const bool is_zero = i >= rows_of(from) || j >= cols_of(from) || (part == Part::upper && i > j);
          entries[k] =
              is_zero ? Real(0) : (part == Part::symmetric && i > j ? from(j, i) : from(i, j)) * first * second;
        }
        for (int k = 0; k < width; ++k) {
          if (width == 1 || group * width + k < cols_of(to)) to(i, group * width + k) = entries[k];
        }
      });
}

template <class Real>
void largest_magnitude(const Stream& stream, MatrixView<const Real> a, Scalar<Real> largest, Part part) {
  constexpr Real infinity = std::numeric_limits<Real>::infinity();
  // A thread's entries are strided on a GPU, so that loads coalesce, and consecutive on a CPU.
  constexpr Index chunk = tuning::max_entries_per_thread;
  const bool by_rows = is_row_major(a);
  const Index length = by_rows ? cols_of(a) : rows_of(a), lines = by_rows ? rows_of(a) : cols_of(a);
  const Index chunks = std::max<Index>(ceil_div(length, chunk), 1);
  // The extra iteration makes the result zero for an empty matrix.
  reduce(
      stream, "tributary::kernels::largest_magnitude", chunks * lines + 1,
      KOKKOS_LAMBDA(Index index, Real & maximum) {
        if (maximum < 0) maximum = 0;
        const Index line = index / chunks, chunk_index = index - line * chunks;
#pragma unroll
        for (Index k = 0; k < chunk; ++k) {
          const Index at = runs_on_host ? chunk_index * chunk + k : chunk_index + k * chunks, i = by_rows ? line : at,
                      j = by_rows ? at : line;
          const bool is_included = line < lines && at < length && (part == Part::all || i <= j);
          const Real magnitude = is_included ? compat::math::fabs(a(i, j)) : 0;
          if (!(magnitude <= maximum)) maximum = magnitude < infinity ? magnitude : infinity;
        }
      },
      Kokkos::Max<Real, MemorySpace>(largest));
}

template <class Real>
void move_into_sum(const Stream& stream, Vector<Real> term, Vector<Real> sum, Vector<Real> compensation) {
  constexpr const char* label = "tributary::kernels::move_into_sum";
  require_length(label, "sum", rows_of(sum), rows_of(term));
  require_length(label, "compensation", rows_of(compensation), rows_of(term));
  for_each(
      stream, label, rows_of(term), KOKKOS_LAMBDA(Index i) {
        const Real corrected = term(i) + compensation(i), next = sum(i) + corrected;
        compensation(i) = corrected - (next - sum(i));
        sum(i) = next;
        term(i) = 0;
      });
}

template <class Real>
void shift_diagonal(const Stream& stream, MatrixView<Real> g, Real relative, Real absolute) {
  constexpr const char* label = "tributary::kernels::shift_diagonal";
  require_shape(label, "g", g, cols_of(g), cols_of(g));
  for_each(
      stream, label, cols_of(g), KOKKOS_LAMBDA(Index j) { g(j, j) += relative * g(j, j) + absolute; });
}

template <class Real>
void divide_by_roots(const Stream& stream, MatrixView<Real> v, ConstVector<Real> squares) {
  constexpr const char* label = "tributary::kernels::divide_by_roots";
  require_length(label, "squares", rows_of(squares), cols_of(v));
  for_each_entry(
      stream, label, v, KOKKOS_LAMBDA(Index i, Index j) { v(i, j) /= compat::math::sqrt(squares(j)); });
}

#define TRIBUTARY_INSTANTIATE(Real)                                                           \
  template void copy(const Stream&, MatrixView<const Real>, MatrixView<Real>, Part, int);     \
  template void largest_magnitude(const Stream&, MatrixView<const Real>, Scalar<Real>, Part); \
  template void move_into_sum(const Stream&, Vector<Real>, Vector<Real>, Vector<Real>);       \
  template void shift_diagonal(const Stream&, MatrixView<Real>, Real, Real);                  \
  template void divide_by_roots(const Stream&, MatrixView<Real>, ConstVector<Real>)
TRIBUTARY_INSTANTIATE(float);
TRIBUTARY_INSTANTIATE(double);
#undef TRIBUTARY_INSTANTIATE

}  // namespace tributary::kernels
