#include <tributary/kernels/product.hpp>

#include <tributary/kernels/entries.hpp>
#include <tributary/kernels/product_tiled.hpp>
#include <tributary/kernels/tuning.hpp>

namespace tributary::kernels {
namespace {

/// The plain version: a thread to each entry.
template <class Real>
void multiply_plainly(const Stream& stream, const Product<Real>& product) {
  for_each_entry(
      stream, product_label, product.c, KOKKOS_LAMBDA(Index i, Index j) {
        if (!product.has(i, j)) return;
        Real sum = 0;
        for (Index k = 0; k < cols_of(product.a); ++k) sum += product.a(i, k) * product.b(j, k);
        product.c(i, j) = product.finished(i, j, sum);
      });
}

template <class Real>
void queue_product(const Stream& stream, const Product<Real>& product, const Workspace& workspace, Version version) {
  if (rows_of(product.c) == 0 || cols_of(product.c) == 0) return;
  if (version == Version::plain) return multiply_plainly(stream, product);
  const auto tile = version == Version::for_cpus ? tuning::tiles<Real>.size() - 1 : fastest_tile(product, workspace);
  multiply_tiled(stream, product, workspace, tile);
}

}  // namespace

template <class Real>
void multiply(const Stream& stream, Real alpha, MatrixView<const Real> a, MatrixView<const Real> b, Real beta,
              MatrixView<Real> c, const Workspace& workspace, Version version) {
  require_shape(product_label, "b", b, cols_of(a), cols_of(b));
  require_shape(product_label, "c", c, rows_of(a), cols_of(b));
  // Neighbouring threads write neighbouring rows, so an output that lies by rows is computed as its transpose.
  queue_product<Real>(stream,
                      lies_by_rows(c) ? Product<Real>{transposed(b), a, transposed(c), alpha, beta, false}
                                      : Product<Real>{a, transposed(b), c, alpha, beta, false},
                      workspace, version);
}

template <class Real>
void add_gram(const Stream& stream, Real alpha, MatrixView<const Real> a, MatrixView<Real> g,
              const Workspace& workspace, Version version) {
  constexpr const char* label = "tributary::kernels::add_gram";
  require_shape(label, "g", g, cols_of(a), cols_of(a));
  const device::Operation operation(stream, label);
  // A thread adds its terms one after another, and the error of that can grow in proportion to their number.
  constexpr Index most_rows = 16384;
  for (Index first = 0; first < rows_of(a); first += most_rows) {
    const auto part = transposed(block(a, first, lesser(most_rows, rows_of(a) - first), 0, cols_of(a)));
    queue_product<Real>(stream, {part, part, g, alpha, 1, true}, workspace, version);
  }
}

#define TRIBUTARY_INSTANTIATE(Real)                                                                                   \
  template void multiply(const Stream&, Real, MatrixView<const Real>, MatrixView<const Real>, Real, MatrixView<Real>, \
                         const Workspace&, Version);                                                                  \
  template void add_gram(const Stream&, Real, MatrixView<const Real>, MatrixView<Real>, const Workspace&, Version)
TRIBUTARY_INSTANTIATE(float);
TRIBUTARY_INSTANTIATE(double);
#undef TRIBUTARY_INSTANTIATE

}  // namespace tributary::kernels
