#include <tributary/linalg/gpu/eigensolver.hpp>

#include <tributary/kernels/elementwise.hpp>
#include <tributary/kernels/factorise.hpp>
#include <tributary/kernels/factorise/eigenvectors.hpp>
#include <tributary/kernels/factorise/tuning.hpp>
#include <tributary/kernels/team/for_each_entry.hpp>
#include <tributary/linalg/cuda/tridiagonal.hpp>
#include <tributary/linalg/elementwise.hpp>
#include <tributary/linalg/gpu/gram.hpp>
#include <tributary/linalg/views.hpp>

namespace tributary::linalg {
namespace {

bool has_own_reduction([[maybe_unused]] Index order) {
  if constexpr (has_cuda_kernels) return cuda::supports_tridiagonalise(order);
  return false;
}

bool has_own_eigenvectors(Index order) {
  return order >= tuning::own_eigenvectors_min_order && has_own_reduction(order);
}

/// Writes symmetric `a` in double, with both triangles filled. If `order` is twice that of `a`, it writes [0 a; aT 0]
/// instead, whose eigenvalues are plus and minus the singular values of `a`. The rows of its two halves are
/// interleaved, and so are the columns. A reduction to tridiagonal form then keeps the zeros, and is the same as the
/// reduction of `a` to bidiagonal form.
template <class Real>
void symmetrise(const Stream& stream, Matrix<const Real> a, double* to, Index order) {
  kernels::for_each_entry(
      stream, "tributary::linalg::symmetrise", kernels::columns_at(to, order, order), KOKKOS_LAMBDA(Index i, Index j) {
        const bool is_doubled = order > a.cols, is_mirrored = is_doubled ? i % 2 == 0 : i > j;
        const Index row = is_mirrored ? j : i, col = is_mirrored ? i : j;
        to[i + j * order] = !is_doubled        ? a.data[row + col * a.stride]
                            : (i + j) % 2 == 1 ? a.data[row / 2 + col / 2 * a.stride]
                                               : 0;
      });
}

/// Reverses ascending eigenvalues and their vectors into descending order.
template <class Real>
void reverse_eigenpairs(const Stream& stream, const Real* ascending, kernels::MatrixView<const Real> vectors,
                        Real* values, kernels::MatrixView<Real> v) {
  const Index last = kernels::cols_of(v) - 1;
  kernels::for_each_entry(
      stream, "tributary::linalg::copy", v, KOKKOS_LAMBDA(Index i, Index j) {
        v(i, j) = vectors(i, last - j);
        if (i == 0) values[j] = ascending[last - j];
      });
}

}  // namespace

template <class Real>
Eigensolver<Real>::Eigensolver(Stream stream, Library<Real>& library, const kernels::Workspace& workspace,
                               const Capacity& capacity)
    : stream_(std::move(stream)), library_(library), workspace_(workspace), concurrent_streams_(capacity.streams) {
  if (capacity.cols == 0) return;
  // Singular values need one square of twice the order, and eigenvectors four squares.
  squares_ = {"tributary::linalg::symmetric", 4 * capacity.cols * capacity.cols};
  bands_ = {"tributary::linalg::bands", (3 + kernels::tuning::merge_vectors) * capacity.cols};
  if constexpr (has_cuda_kernels)
    reduction_work_ = {"tributary::linalg::reduction_work", cuda::tridiagonalise_work_size(2 * capacity.cols)};
}

template <class Real>
const char* Eigensolver<Real>::provider(Index order, bool with_vectors) {
  static const std::string library_reduction =
      library_names().solver + std::string("'s reduction") +
      (has_cuda_kernels ? " (the matrix is too large for Tributary's CUDA one)" : "") +
      " and Tributary's Kokkos bisection";
  if (with_vectors)
    return has_own_eigenvectors(order) ? "Tributary's CUDA reduction and Kokkos divide and conquer"
                                       : library_names().solver;
  return has_own_reduction(order) ? "Tributary's CUDA reduction and Kokkos bisection" : library_reduction.c_str();
}

template <class Real>
void Eigensolver<Real>::eigenvalues(In g, Real* values, int* failed) {
  largest_eigenvalues(g, g.cols, values, failed);
}

/// As the eigenvalues of a matrix of twice the order, which is several times as fast as gesvd.
template <class Real>
void Eigensolver<Real>::singular_values(In a, Real* values, int* failed) {
  largest_eigenvalues(a, 2 * a.cols, values, failed);
}

template <class Real>
void Eigensolver<Real>::eigenvectors(Out g, Real* values, Out v, Out vt, int* failed) {
  const device::Operation operation(stream_, "tributary::linalg::eigenvectors");
  const Index n = g.cols;
  if (has_own_eigenvectors(n)) {
    tridiagonalise(g, n, true, failed);
    double *const squares = squares_.data(), *const bands = bands_.data();
    kernels::eigenvectors<Real>(
        stream_, {n, bands, bands + n, squares, bands + 2 * n}, Vector<Real>(values, n), view_of(v),
        {{squares + n * n, squares + 2 * n * n, squares + 3 * n * n}, bands + 3 * n}, workspace_);
    fail_unless_finite(stream_, values, failed);
  } else {
    auto* const ascending = reinterpret_cast<Real*>(bands_.data());
    library_.syevd(g, ascending, failed);
    reverse_eigenpairs<Real>(stream_, ascending, view_of(g), values, view_of(v));
  }
  kernels::copy<Real>(stream_, view_of(v, Op::transpose), view_of(vt));
}

template <class Real>
void Eigensolver<Real>::largest_eigenvalues(In a, Index order, Real* values, int* failed) {
  tridiagonalise(a, order, false, failed);
  kernels::bisect<Real>(stream_, Vector<double>(bands_.data(), order), Vector<double>(bands_.data() + order, order),
                        Vector<Real>(values, a.cols), concurrent_streams_);
  fail_unless_finite(stream_, values, failed);
}

/// Leaves the diagonal, the off-diagonal and tau in `bands_`, one after another.
template <class Real>
void Eigensolver<Real>::tridiagonalise(In a, Index order, [[maybe_unused]] bool keeps_reflectors, int* failed) {
  double *const diagonal = bands_.data(), *const off_diagonal = diagonal + order, *const tau = off_diagonal + order;
  symmetrise(stream_, a, squares_.data(), order);
  if constexpr (has_cuda_kernels) {
    if (has_own_reduction(order)) {
      const auto n = static_cast<int>(order);
      return cuda::tridiagonalise(
          stream_, {squares_.data(), n, n, diagonal, off_diagonal, keeps_reflectors ? tau : nullptr, order > a.cols},
          reduction_work_.data(), concurrent_streams_);
    }
  }
  const device::Operation operation(stream_, "tributary::linalg::tridiagonalise");
  library_.sytrd(packed(squares_.data(), order, order), diagonal, off_diagonal, tau, failed);
}

template class Eigensolver<float>;
template class Eigensolver<double>;

}  // namespace tributary::linalg
