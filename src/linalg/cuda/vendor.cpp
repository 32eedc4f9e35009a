#include <optional>
#include <tuple>

#include <tributary/device/gpu/native.hpp>
#include <tributary/kernels/entries.hpp>
#include <tributary/kernels/factorise.hpp>
#include <tributary/kernels/tuning.hpp>
#include <tributary/linalg/cuda/gram.hpp>
#include <tributary/linalg/cuda/tridiagonal.hpp>
#include <tributary/linalg/elementwise.hpp>
#include <tributary/linalg/fortran.hpp>
#include <tributary/linalg/paths.hpp>
#include <tributary/linalg/views.hpp>

namespace tributary::linalg {
namespace {

using cuda::check;
using fortran::narrow;
using fortran::pick;

cublasOperation_t native(Op op) {
  return op == Op::none ? CUBLAS_OP_N : CUBLAS_OP_T;
}

void keep_status(const Stream& stream, const int* info, int* failed) {
  for_each(
      stream, "tributary::linalg::status", 1, KOKKOS_LAMBDA(Index) {
        if (*info != 0) *failed = 1;
      });
}

/// Writes the whole of symmetric `a`; or, for twice its order, [0 a; aT 0], whose eigenvalues are plus and minus the
/// singular values of `a`.
template <class Real>
void symmetrise(const Stream& stream, Matrix<const Real> a, double* to, Index order) {
  kernels::for_each_entry(
      stream, "tributary::linalg::symmetrise", kernels::columns_at(to, order, order), KOKKOS_LAMBDA(Index i, Index j) {
        const Index row = i < j ? i : j, col = (i < j ? j : i) - (order - a.cols);
        to[i + j * order] = row < a.rows && col >= 0 ? a.data[row + col * a.stride] : 0;
      });
}

/// Queues the upper triangle of `to` = that of `from`, and leaves the rest.
template <class Real>
void copy_upper(const Stream& stream, kernels::MatrixView<const Real> from, kernels::MatrixView<Real> to) {
  kernels::for_each_entry(
      stream, "tributary::linalg::copy", to, KOKKOS_LAMBDA(Index i, Index j) {
        if (i <= j) to(i, j) = from(i, j);
      });
}

/// Turns ascending eigenvalues and their vectors round.
template <class Real>
void descend(const Stream& stream, const Real* ascending, kernels::MatrixView<const Real> vectors, Real* values,
             kernels::MatrixView<Real> v, kernels::MatrixView<Real> vt) {
  const Index last = kernels::cols_of(v) - 1;
  kernels::for_each_entry(
      stream, "tributary::linalg::copy", v, KOKKOS_LAMBDA(Index i, Index j) {
        vt(j, i) = v(i, j) = vectors(i, last - j);
        if (i == 0) values[j] = ascending[last - j];
      });
}

template <class Real>
class CudaLibraries final : public DensePath<Real> {
 public:
  using typename Dense<Real>::In;
  using typename Dense<Real>::Out;

  CudaLibraries(Stream stream, const Capacity& capacity)
      : stream_(std::move(stream)),
        sharers_(capacity.streams),
        workspace_({.partials = capacity.cols > 0 ? cuda::Gram<Real>::partials_wanted() : 0}) {
    cublasHandle_t blas = nullptr;
    check(cublasCreate(&blas), "create");
    blas_.reset(blas);
    check(cublasSetStream(blas, device::native(stream_.instance())), "set stream");
    check(cublasSetWorkspace(blas, blas_work_.data(), blas_work_.size()), "set workspace");
    gram_.emplace(stream_, blas, workspace_);
    if (capacity.cols == 0) return;
    cusolverDnHandle_t solver = nullptr;
    check(cusolverDnCreate(&solver), "create");
    solver_.reset(solver);
    check(cusolverDnSetStream(solver, device::native(stream_.instance())), "set stream");
    const Index order = 2 * capacity.cols;
    symmetric_ = {"tributary::linalg::symmetric", order * order};
    bands_ = {"tributary::linalg::bands", 3 * order};
    mailbox_ = {"tributary::linalg::mailbox", cuda::mailbox_size(std::min(order, cuda::max_resident_order))};
    info_ = {"tributary::linalg::info", 1};
  }

  const char* maker(Routine routine, Index cols) const override {
    if (routine == Routine::add_gram) return gram_->maker(cols);
    if (routine == Routine::solve_right) return "cuBLAS's products and Tributary's Kokkos substitution";
    if (routine < Routine::solve_right) return "cuBLAS";
    if (routine != Routine::eigenvalues && routine != Routine::singular_values) return "cuSOLVER";
    return cuda::fits_on_chip(routine == Routine::eigenvalues ? cols : 2 * cols)
               ? "Tributary's CUDA reduction and Kokkos bisection"
               : "cuSOLVER's reduction (the matrix is too large for Tributary's CUDA one) and Tributary's Kokkos "
                 "bisection";
  }

  void multiply(const char* label, Op op, Real alpha, In a, In b, Real beta, Out c) override {
    const device::Operation operation(stream_, label);
    check(pick<Real>(cublasSgemm, cublasDgemm)(blas_.get(), native(op), CUBLAS_OP_N, narrow(c.rows), narrow(c.cols),
                                               narrow(b.rows), &alpha, a.data, narrow(a.stride), b.data,
                                               narrow(b.stride), &beta, c.data, narrow(c.stride)),
          "gemm");
  }

  void multiply_vector(const char* label, Op op, In a, const Real* x, Real beta, Real* y) override {
    const device::Operation operation(stream_, label);
    check(pick<Real>(cublasSgemv, cublasDgemv)(blas_.get(), native(op), narrow(a.rows), narrow(a.cols), &one_, a.data,
                                               narrow(a.stride), x, 1, &beta, y, 1),
          "gemv");
  }

  void add_gram(const char* label, In a, Out g) override {
    const device::Operation operation(stream_, label);
    gram_->add(a, g);
  }

  void add_gram_and_multiply(const char* label, In a, Out g, const Real* x, Real* y) override {
    const device::Operation operation(stream_, label);
    if (!gram_->add_wide(a, g, x, y)) Dense<Real>::add_gram_and_multiply(label, a, g, x, y);
  }

  kernels::GramAccuracy gram_accuracy(Index cols) const override { return gram_->accuracy(cols); }

  /// Halves the triangle until products do nearly all the work, which takes half the time of cuBLAS's trsm.
  void solve_right(const char* label, In r, Out b) override {
    const device::Operation operation(stream_, label);
    constexpr Index panel = kernels::tuning::panel;
    if (r.cols <= panel) return kernels::solve_right<Real>(stream_, view_of(r), view_of(b), workspace_);
    const Index left = kernels::in_units(r.cols, 2 * panel) * panel, right = r.cols - left;
    solve_right(label, r.block(0, left, 0, left), b.col_block(0, left));
    multiply(label, Op::none, -1, b.col_block(0, left), r.block(0, left, left, right), 1, b.col_block(left, right));
    solve_right(label, r.block(left, right, left, right), b.col_block(left, right));
  }

  void cholesky(Out g, int* failed) override {
    constexpr const char* label = "tributary::linalg::cholesky";
    const device::Operation operation(stream_, label);
    const auto mirrored = packed(reinterpret_cast<Real*>(symmetric_.data()), g.cols, g.cols);
    copy<Real>(stream_, g, mirrored, Part::symmetric);
    const auto head = std::tuple(solver_.get(), lower, narrow(g.rows), mirrored.data, narrow(mirrored.stride));
    solve<Real>(label, pick<Real>(cusolverDnSpotrf_bufferSize, cusolverDnDpotrf_bufferSize), head,
                pick<Real>(cusolverDnSpotrf, cusolverDnDpotrf), head, failed);
    copy_upper<Real>(stream_, view_of(mirrored, Op::transpose), view_of(g));
  }

  void eigenvectors(Out g, Real* values, Out v, Out vt, int* failed) override {
    constexpr const char* label = "tributary::linalg::eigenvectors";
    const device::Operation operation(stream_, label);
    auto* const ascending = reinterpret_cast<Real*>(bands_.data());
    const auto head =
        std::tuple(solver_.get(), CUSOLVER_EIG_MODE_VECTOR, lower, narrow(g.rows), g.data, narrow(g.stride), ascending);
    solve<Real>(label, pick<Real>(cusolverDnSsyevd_bufferSize, cusolverDnDsyevd_bufferSize), head,
                pick<Real>(cusolverDnSsyevd, cusolverDnDsyevd), head, failed);
    descend<Real>(stream_, ascending, view_of(g), values, view_of(v), view_of(vt));
  }

  void eigenvalues(Out g, Real* values, int* failed) override { largest_eigenvalues(g, g.cols, values, failed); }

  /// Several times as fast as gesvd.
  void singular_values(Out a, Real* values, int* failed) override {
    largest_eigenvalues(a, 2 * a.cols, values, failed);
  }

  void svd(Out a, Real* values, Out u, Out vt, int* failed) override {
    const int n = narrow(a.cols);
    const auto gesvd = [&](Real* work, int size, int* info) {
      return pick<Real>(cusolverDnSgesvd, cusolverDnDgesvd)(solver_.get(), 'A', 'A', n, n, a.data, narrow(a.stride),
                                                            values, u.data, narrow(u.stride), vt.data,
                                                            narrow(vt.stride), work, size, nullptr, info);
    };
    solve<Real>("tributary::linalg::svd", pick<Real>(cusolverDnSgesvd_bufferSize, cusolverDnDgesvd_bufferSize),
                std::tuple(solver_.get(), n, n), gesvd, std::tuple(), failed);
  }

  void qr(Out a, Real* tau, int* failed) override {
    const auto head = std::tuple(solver_.get(), narrow(a.rows), narrow(a.cols), a.data, narrow(a.stride));
    solve<Real>("tributary::linalg::qr", pick<Real>(cusolverDnSgeqrf_bufferSize, cusolverDnDgeqrf_bufferSize), head,
                pick<Real>(cusolverDnSgeqrf, cusolverDnDgeqrf), std::tuple_cat(head, std::tuple(tau)), failed);
  }

  void apply_q(In a, const Real* tau, Out c, int* failed) override {
    const auto head =
        std::tuple(solver_.get(), CUBLAS_SIDE_LEFT, CUBLAS_OP_N, narrow(c.rows), narrow(c.cols),
                   narrow(std::min(a.rows, a.cols)), a.data, narrow(a.stride), tau, c.data, narrow(c.stride));
    solve<Real>("tributary::linalg::apply_q", pick<Real>(cusolverDnSormqr_bufferSize, cusolverDnDormqr_bufferSize),
                head, pick<Real>(cusolverDnSormqr, cusolverDnDormqr), head, failed);
  }

 private:
  /// cuSOLVER is twice as fast on this triangle as on the other.
  static constexpr cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;

  /// Calls a cuSOLVER routine on `arguments`, a workspace and a status. The size that it wants does not always grow
  /// with the matrix, so the workspace grows on first use, during the warm-up.
  template <class Work, class Sizer, class SizerArguments, class Solver, class Arguments>
  void solve(const char* label, Sizer sizer, SizerArguments sizer_arguments, Solver routine, Arguments arguments,
             int* failed) {
    const device::Operation operation(stream_, label);
    int size = 0;
    check(std::apply(sizer, std::tuple_cat(sizer_arguments, std::tuple(&size))), label);
    if (size > solver_work_.size()) {
      stream_.wait("tributary::linalg: a workspace is replaced next");
      solver_work_ = {"tributary::linalg::solver_work", size};
    }
    const auto tail = std::tuple(reinterpret_cast<Work*>(solver_work_.data()), size, info_.data());
    check(std::apply(routine, std::tuple_cat(arguments, tail)), label);
    keep_status(stream_, info_.data(), failed);
  }

  /// In double for either precision, since its time is all latency.
  void largest_eigenvalues(In a, Index order, Real* values, int* failed) {
    double *diagonal = bands_.data(), *beside = diagonal + order, *tau = beside + order;
    symmetrise(stream_, a, symmetric_.data(), order);
    if (cuda::fits_on_chip(order)) {
      cuda::tridiagonalise(stream_, symmetric_.data(), order, diagonal, beside, mailbox_.data(), sharers_);
    } else {
      const auto head =
          std::tuple(solver_.get(), lower, narrow(order), symmetric_.data(), narrow(order), diagonal, beside, tau);
      solve<double>("tributary::linalg::tridiagonalise", cusolverDnDsytrd_bufferSize, head, cusolverDnDsytrd, head,
                    failed);
    }
    kernels::bisect<Real>(stream_, Vector<double>(diagonal, order), Vector<double>(beside, order),
                          Vector<Real>(values, a.cols), sharers_);
    fail_unless_finite(stream_, values, failed);
  }

  Stream stream_;
  Index sharers_;
  kernels::Workspace workspace_;
  std::optional<cuda::Gram<Real>> gram_;
  const Real one_ = 1;
  Buffer<char> blas_work_{"tributary::linalg::blas_work", 32 << 20};  // what NVIDIA advises from Hopper on
  Buffer<double> solver_work_, symmetric_, bands_, mailbox_;
  Buffer<int> info_;
  std::unique_ptr<cublasContext, cublasStatus_t (*)(cublasHandle_t)> blas_{nullptr, cublasDestroy};
  std::unique_ptr<cusolverDnContext, cusolverStatus_t (*)(cusolverDnHandle_t)> solver_{nullptr, cusolverDnDestroy};
};

}  // namespace

template <class Real>
std::unique_ptr<DensePath<Real>> make_vendor(const Stream& stream, const Capacity& capacity) {
  return std::make_unique<CudaLibraries<Real>>(stream, capacity);
}
template std::unique_ptr<DensePath<float>> make_vendor(const Stream&, const Capacity&);
template std::unique_ptr<DensePath<double>> make_vendor(const Stream&, const Capacity&);

}  // namespace tributary::linalg
