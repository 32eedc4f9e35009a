#include <tributary/linalg/cuda/gram.hpp>

#include <algorithm>
#include <array>

#include <tributary/device/runtime.hpp>
#include <tributary/kernels/entries.hpp>
#include <tributary/kernels/product.hpp>
#include <tributary/linalg/cuda/gram_narrow.hpp>
#include <tributary/linalg/fortran.hpp>
#include <tributary/linalg/views.hpp>

namespace tributary::linalg::cuda {
namespace {

using fortran::narrow;
using fortran::pick;
using kernels::in_units;
using kernels::lesser;

constexpr const char* gram_label = "tributary::linalg::gram";
constexpr Index most_batch = 16384;

/// The square tiles of the upper triangle, numbered down one column of them after another. The last row and column
/// are moved back to end at the edge, so that all have one size.
struct Triangle {
  int cols, side;

  KOKKOS_INLINE_FUNCTION int count() const { return number(0, in_units(cols, side)); }
  KOKKOS_INLINE_FUNCTION static int number(int row, int column) { return column * (column + 1) / 2 + row; }
  KOKKOS_INLINE_FUNCTION int start(int place) const { return lesser(place * side, cols - side); }
};

/// Lists the left operands, the right ones and the outputs of a batch.
template <class Real>
void list_batch(const Stream& stream, Triangle triangle, Matrix<const Real> a, Index length, int batch, Real* partials,
                const Real** addresses) {
  for_each(
      stream, gram_label, batch, KOKKOS_LAMBDA(Index item) {
        int row = static_cast<int>(item) % triangle.count(), column = 0;
        while (row > column) row -= ++column;
        const Real* const chunk = a.data + item / triangle.count() * length;
        addresses[item] = chunk + triangle.start(row) * a.stride;
        addresses[batch + item] = chunk + triangle.start(column) * a.stride;
        addresses[2 * batch + item] = partials + item * triangle.side * triangle.side;
      });
}

template <class Real>
void add_tiles(const Stream& stream, Triangle triangle, const Real* tiles, kernels::MatrixView<Real> g) {
  kernels::for_each_entry(
      stream, gram_label, g, KOKKOS_LAMBDA(Index i, Index j) {
        if (i > j) return;
        const int side = triangle.side, row = static_cast<int>(i) / side, column = static_cast<int>(j) / side;
        g(i, j) += tiles[(Index{Triangle::number(row, column)} * side + j - triangle.start(column)) * side + i -
                         triangle.start(row)];
      });
}

}  // namespace

template <class Real>
struct Gram<Real>::Plan {
  Triangle triangle;
  Index length;  ///< the most rows of a chunk
  Index chunks;  ///< the most in a batch; 0 where syrk's own tiles fill the device
};

template <class Real>
Index Gram<Real>::partials_wanted() {
  return Index{32} * 64 * 64 * device::properties().multiprocessors;
}

template <class Real>
Gram<Real>::Gram(Stream stream, cublasHandle_t blas, const kernels::Workspace& workspace)
    : stream_(std::move(stream)), blas_(blas), workspace_(workspace), addresses_(gram_label, 3 * most_batch) {}

/// Each way pads the columns to its own tile, of 4, 8 or 32, and reads that much more slowly where most is padding.
template <class Real>
auto Gram<Real>::way_for(Index cols) -> Way {
  if (std::is_same_v<Real, double> && 2 * cols > 8 && fits_in_warp(cols)) return Way::warps;
  return 2 * cols <= 32 ? Way::kokkos : Way::cublas;
}

template <class Real>
const char* Gram<Real>::maker(Index cols) {
  constexpr std::array names{"Tributary's Kokkos", "Tributary's CUDA", "cuBLAS"};
  return names[static_cast<int>(way_for(cols))];
}

template <class Real>
auto Gram<Real>::plan_for(Index cols) const -> Plan {
  const Triangle triangle{narrow(cols), narrow(std::min<Index>(cols, 64))};
  const Index tiles = triangle.count(), room = workspace_.partials().size() * sizeof(double) / sizeof(Real);
  // A chunk's sums are written and read again. With few tiles that costs less than the two passes with which svd would
  // measure the error of long chunks; with many, it costs more.
  const Index length = tiles <= 6 ? 512 : 4096;
  const bool syrk_fills = sizeof(Real) == sizeof(double) && tiles >= 3 * workspace_.multiprocessors();
  return {triangle, length,
          syrk_fills ? 0 : std::min(room / (tiles * triangle.side * triangle.side), most_batch / tiles)};
}

template <class Real>
kernels::GramAccuracy Gram<Real>::accuracy(Index cols) const {
  if (way_for(cols) == Way::kokkos) return kernels::gram_accuracy(cols, workspace_);
  if (way_for(cols) == Way::warps) return warp_gram_accuracy(workspace_);
  constexpr Index batches = 16;
  const auto plan = plan_for(cols);
  return {batches * std::max<Index>(plan.chunks, 1) * plan.length, (plan.length + batches) / 2.0 + 8};
}

template <class Real>
void Gram<Real>::add(Matrix<const Real> a, Matrix<Real> g) {
  if (way_for(a.cols) == Way::kokkos) return kernels::add_gram<Real>(stream_, 1, view_of(a), view_of(g), workspace_);
  if constexpr (std::is_same_v<Real, double>) {
    if (way_for(a.cols) == Way::warps) return add_gram_by_warps(stream_, a, g, workspace_);
  }
  const Real one = 1, zero = 0;
  const auto [triangle, longest, most_chunks] = plan_for(a.cols);
  auto* const partials = reinterpret_cast<Real*>(workspace_.partials().data());
  constexpr Index shortest = 128;
  while (a.rows > 0) {
    // Enough chunks for a few rounds of the device, if they are not too short then.
    const Index filling =
        std::min<Index>(in_units(4 * workspace_.multiprocessors(), triangle.count()), a.rows / shortest);
    const Index chunks = std::min(most_chunks, std::max(in_units(a.rows, longest), filling));
    Index done = std::min(a.rows, longest);
    if (chunks <= 1) {
      check(
          pick<Real>(cublasSsyrk, cublasDsyrk)(blas_, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_T, narrow(a.cols), narrow(done),
                                               &one, a.data, narrow(a.stride), &one, g.data, narrow(g.stride)),
          "syrk");
    } else {
      const Index length = std::min(longest, a.rows / chunks / 4 * 4);  // so that every chunk is aligned like the first
      const int batch = narrow(chunks * triangle.count()), side = triangle.side;
      const Real** const lists = addresses_.data();
      list_batch(stream_, triangle, a, length, batch, partials, lists);
      check(pick<Real>(cublasSgemmBatched, cublasDgemmBatched)(
                blas_, CUBLAS_OP_T, CUBLAS_OP_N, side, side, narrow(length), &one, lists, narrow(a.stride),
                lists + batch, narrow(a.stride), &zero, const_cast<Real**>(lists + 2 * batch), side, batch),
            "gemmBatched");
      kernels::sum_into_first_column<Real>(
          stream_, kernels::columns_at(partials, Index{triangle.count()} * side * side, chunks), workspace_);
      add_tiles(stream_, triangle, partials, view_of(g));
      done = chunks * length;
    }
    a = a.row_block(done, a.rows - done);
  }
}

template class Gram<float>;
template class Gram<double>;

}  // namespace tributary::linalg::cuda
