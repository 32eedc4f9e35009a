#pragma once

#include <tributary/device/kernels.hpp>
#include <tributary/kernels/shapes.hpp>

/// The kernel library: the arithmetic, in Kokkos alone. Every function queues its work on the stream that it takes
/// first, allocates nothing, and throws std::invalid_argument, with the numbers, for shapes that do not fit together.
/// Name the precision, as in `multiply<double>(...)`, so that Views of any layout convert.
namespace tributary::kernels {

/// Any two-dimensional View in device memory converts to this: LayoutLeft, LayoutRight, or a subview of either.
template <class T>
using MatrixView = Kokkos::View<T**, Kokkos::LayoutStride, MemorySpace, Kokkos::MemoryUnmanaged>;

/// The versions of a hot kernel. Each gives the same answer, to rounding, on every back end.
enum class Version {
  plain,     ///< reads like its formula
  for_gpus,  ///< teams that share scratch memory
  for_cpus,  ///< a thread to each share, in SIMD registers
};
inline constexpr Version tuned = runs_on_host ? Version::for_cpus : Version::for_gpus;

template <class View>
KOKKOS_FORCEINLINE_FUNCTION Index rows_of(const View& a) {
  return static_cast<Index>(a.extent(0));
}

template <class View>
KOKKOS_FORCEINLINE_FUNCTION Index cols_of(const View& a) {
  return static_cast<Index>(a.extent(1));
}

/// The distance in memory from one row to the next.
template <class View>
KOKKOS_FORCEINLINE_FUNCTION Index row_step(const View& a) {
  return static_cast<Index>(a.stride(0));
}

template <class View>
KOKKOS_FORCEINLINE_FUNCTION Index col_step(const View& a) {
  return static_cast<Index>(a.stride(1));
}

/// Whether going along a row of `a` takes the shorter steps in memory.
template <class View>
KOKKOS_FORCEINLINE_FUNCTION bool lies_by_rows(const View& a) {
  return rows_of(a) == 1 || (cols_of(a) > 1 && col_step(a) < row_step(a));
}

template <class T>
MatrixView<T> matrix_at(T* data, Index rows, Index cols, Index row_distance, Index col_distance) {
  return MatrixView<T>(data, Kokkos::LayoutStride(rows, row_distance, cols, col_distance));
}

/// A matrix whose columns are contiguous, one straight after another.
template <class T>
MatrixView<T> columns_at(T* data, Index rows, Index cols) {
  return matrix_at(data, rows, cols, 1, rows > 0 ? rows : 1);
}

template <class View>
auto transposed(const View& a) {
  return matrix_at(a.data(), cols_of(a), rows_of(a), col_step(a), row_step(a));
}

template <class View>
auto block(const View& a, Index first_row, Index rows, Index first_col, Index cols) {
  return matrix_at(a.data() + first_row * row_step(a) + first_col * col_step(a), rows, cols, row_step(a), col_step(a));
}

/// All of `a` from this row and column on.
template <class View>
auto corner(const View& a, Index first_row, Index first_col) {
  return block(a, first_row, rows_of(a) - first_row, first_col, cols_of(a) - first_col);
}

template <class View>
void require_shape(const char* kernel, const char* what, const View& a, Index rows, Index cols) {
  if (rows_of(a) != rows || cols_of(a) != cols) refuse_shape(kernel, what, rows_of(a), cols_of(a), rows, cols);
}

}  // namespace tributary::kernels
