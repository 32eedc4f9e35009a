// The vendor path on every GPU, written in terms of the calls in library.hpp.
#include <tributary/kernels/factorise.hpp>
#include <tributary/kernels/factorise/tuning.hpp>
#include <tributary/kernels/team/for_each_entry.hpp>
#include <tributary/linalg/cuda/substitution.hpp>
#include <tributary/linalg/elementwise.hpp>
#include <tributary/linalg/gpu/eigensolver.hpp>
#include <tributary/linalg/gpu/gram.hpp>
#include <tributary/linalg/paths.hpp>
#include <tributary/linalg/tuning.hpp>
#include <tributary/linalg/views.hpp>

namespace tributary::linalg {
namespace {

/// Queues a copy of the upper triangle of `from` to `to`, and leaves the rest of `to` unchanged.
template <class Real>
void copy_upper(const Stream& stream, kernels::MatrixView<const Real> from, kernels::MatrixView<Real> to) {
  kernels::for_each_entry(
      stream, "tributary::linalg::copy", to, KOKKOS_LAMBDA(Index i, Index j) {
        if (i <= j) to(i, j) = from(i, j);
      });
}

template <class Real>
class GpuLibraries final : public DensePath<Real> {
 public:
  using typename Dense<Real>::In;
  using typename Dense<Real>::Out;

  GpuLibraries(Stream stream, const Capacity& capacity)
      : stream_(std::move(stream)),
        workspace_({.partials = capacity.cols > 0 ? Gram<Real>::partials_size() : 0}),
        library_(stream_, capacity.cols > 0),
        gram_(stream_, library_, workspace_),
        eigensolver_(stream_, library_, workspace_, capacity) {}

  const char* provider(Routine routine, Index cols) const override {
    static const std::string solve = library_names().blas + std::string("'s products and Tributary's substitution");
    if (routine == Routine::add_gram) return gram_.provider(cols);
    if (routine == Routine::solve_right) return solve.c_str();
    if (routine < Routine::solve_right) return library_names().blas;
    if (routine == Routine::cholesky && cols <= kernels::tuning::panel) return "Tributary's Kokkos";
    if (routine == Routine::singular_values) return eigensolver_.provider(2 * cols, false);
    if (routine == Routine::eigenvalues || routine == Routine::eigenvectors)
      return eigensolver_.provider(cols, routine == Routine::eigenvectors);
    return library_names().solver;
  }

  void multiply(const char* label, Op op, Real alpha, In a, In b, Real beta, Out c) override {
    const device::Operation operation(stream_, label);
    library_.gemm(op, alpha, a, b, beta, c);
  }

  void multiply_vector(const char* label, Op op, In a, const Real* x, Real beta, Real* y) override {
    const device::Operation operation(stream_, label);
    library_.gemv(op, a, x, beta, y);
  }

  void add_gram(const char* label, In a, Out g) override {
    const device::Operation operation(stream_, label);
    gram_.add(a, g);
  }

  void add_gram_and_multiply(const char* label, In a, Out g, const Real* x, Real* y) override {
    const device::Operation operation(stream_, label);
    if (!gram_.add_wide(a, g, x, y)) DensePath<Real>::add_gram_and_multiply(label, a, g, x, y);
  }

  bool fuses_normal_product(Index cols) const override { return gram_.fuses_normal_product(cols); }

  void add_gram_and_normal_product(const char* label, In a, Out g, const Real* x, Real* z) override {
    const device::Operation operation(stream_, label);
    gram_.add_medium(a, g, x, z);
  }

  kernels::GramAccuracy gram_accuracy(Index cols) const override { return gram_.accuracy(cols); }

  /// Halves the triangle recursively, so that products do nearly all the work. That takes half the time of cuBLAS's
  /// trsm.
  void solve_right(const char* label, In r, Out b) override {
    const device::Operation operation(stream_, label);
    Index panel = kernels::tuning::panel;
    if constexpr (has_cuda_kernels && std::is_same_v<Real, double>) {
      if (r.cols > panel && cuda::supports_substitution()) {
        panel = tuning::substitution_cols;
        if (r.cols <= panel) return cuda::substitute(stream_, r, b);
      }
    }
    if (r.cols <= panel) return kernels::solve_right<Real>(stream_, view_of(r), view_of(b), workspace_);
    const Index left = kernels::ceil_div(r.cols, 2 * panel) * panel, right = r.cols - left;
    solve_right(label, r.block(0, left, 0, left), b.col_block(0, left));
    multiply(label, Op::none, -1, b.col_block(0, left), r.block(0, left, left, right), 1, b.col_block(left, right));
    solve_right(label, r.block(left, right, left, right), b.col_block(left, right));
  }

  void cholesky(Out g, int* failed) override {
    const device::Operation operation(stream_, "tributary::linalg::cholesky");
    if (g.cols <= kernels::tuning::panel)
      return kernels::cholesky<Real>(stream_, view_of(g), Scalar<int>(failed), workspace_);
    const auto mirrored = eigensolver_.spare(g.cols);
    copy<Real>(stream_, g, mirrored, Part::symmetric);
    library_.potrf(mirrored, failed);
    copy_upper<Real>(stream_, view_of(mirrored, Op::transpose), view_of(g));
  }

  void eigenvectors(Out g, Real* values, Out v, Out vt, int* failed) override {
    eigensolver_.eigenvectors(g, values, v, vt, failed);
  }

  void eigenvalues(Out g, Real* values, int* failed) override { eigensolver_.eigenvalues(g, values, failed); }

  void singular_values(Out a, Real* values, int* failed) override { eigensolver_.singular_values(a, values, failed); }

  void svd(Out a, Real* values, Out u, Out vt, int* failed) override {
    const device::Operation operation(stream_, "tributary::linalg::svd");
    library_.gesvd(a, values, u, vt, failed);
  }

  void qr(Out a, Real* tau, int* failed) override {
    const device::Operation operation(stream_, "tributary::linalg::qr");
    library_.geqrf(a, tau, failed);
  }

  void apply_q(In a, const Real* tau, Out c, int* failed) override {
    const device::Operation operation(stream_, "tributary::linalg::apply_q");
    library_.ormqr(a, tau, c, failed);
  }

 private:
  Stream stream_;
  kernels::Workspace workspace_;
  Library<Real> library_;
  Gram<Real> gram_;
  Eigensolver<Real> eigensolver_;
};

}  // namespace

void Scratch::report_status(int* failed) const {
  const int* const status = info();
  for_each(
      stream_, "tributary::linalg::status", 1, KOKKOS_LAMBDA(Index) {
        if (*status != 0) *failed = 1;
      });
}

template <class Real>
std::unique_ptr<DensePath<Real>> make_vendor(const Stream& stream, const Capacity& capacity) {
  return std::make_unique<GpuLibraries<Real>>(stream, capacity);
}
template std::unique_ptr<DensePath<float>> make_vendor(const Stream&, const Capacity&);
template std::unique_ptr<DensePath<double>> make_vendor(const Stream&, const Capacity&);

}  // namespace tributary::linalg
