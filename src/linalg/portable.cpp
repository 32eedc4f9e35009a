#include <algorithm>

#include <tributary/kernels/elementwise.hpp>
#include <tributary/kernels/factorise.hpp>
#include <tributary/kernels/product.hpp>
#include <tributary/linalg/elementwise.hpp>
#include <tributary/linalg/lapack_dense.hpp>
#include <tributary/linalg/views.hpp>

namespace tributary::linalg {
namespace {

/// The path of Tributary's own Kokkos kernels. Only `svd` is left to the host's LAPACK, and on a CPU `eigenvectors`.
template <class Real>
class Portable final : public LapackDense<Real> {
 public:
  using LapackDense<Real>::stream;
  using typename Dense<Real>::In;
  using typename Dense<Real>::Out;

  Portable(const Stream& on, const Capacity& capacity, bool with_plain_product, bool matrix_units)
      : LapackDense<Real>(on, {capacity.vectors ? capacity.cols : 0, 0, capacity.vectors}),
        workspace_({capacity.cols, capacity.qr_rows, 0, capacity.vectors && !runs_on_host}),
        product_(with_plain_product ? kernels::Version::plain : kernels::tuned) {
    if (!matrix_units) workspace_.set_matrix_units({});
  }

  bool used_matrix_units() const override { return workspace_.used_matrix_units(); }

  const char* provider(Routine routine, Index cols) const override {
    if (routine == Routine::svd || (routine == Routine::eigenvectors && runs_on_host))
      return LapackDense<Real>::provider(routine, cols);
    const bool is_product = routine == Routine::multiply || routine == Routine::add_gram;
    return is_product && product_ == kernels::Version::plain ? "Tributary's plain Kokkos" : "Tributary's Kokkos";
  }

  void multiply(const char* label, Op op, Real alpha, In a, In b, Real beta, Out c) override {
    const device::Operation operation(stream(), label);
    kernels::multiply<Real>(stream(), alpha, view_of(a, op), view_of(b), beta, view_of(c), workspace_, product_);
  }

  void multiply_vector(const char* label, Op op, In a, const Real* x, Real beta, Real* y) override {
    const device::Operation operation(stream(), label);
    const auto matrix = view_of(a, op);
    kernels::multiply_vector<Real>(stream(), matrix, ConstVector<Real>(x, matrix.extent(1)), beta,
                                   Vector<Real>(y, matrix.extent(0)), workspace_);
  }

  void add_gram(const char* label, In a, Out g) override {
    const device::Operation operation(stream(), label);
    kernels::add_gram<Real>(stream(), 1, view_of(a), view_of(g), workspace_, product_);
  }

  kernels::GramAccuracy gram_accuracy(Index cols) const override {
    return kernels::gram_accuracy(cols, workspace_, product_);
  }

  void solve_right(const char* label, In r, Out b) override {
    const device::Operation operation(stream(), label);
    kernels::solve_right<Real>(stream(), view_of(r), view_of(b), workspace_);
  }

  void cholesky(Out g, int* failed) override {
    kernels::cholesky<Real>(stream(), view_of(g), Scalar<int>(failed), workspace_);
  }

  void eigenvalues(Out g, Real* values, int* failed) override {
    kernels::eigenvalues<Real>(stream(), view_of(g), Vector<Real>(values, g.cols), workspace_);
    fail_unless_finite(stream(), values, failed);
  }

  void eigenvectors(Out g, Real* values, Out v, Out vt, int* failed) override {
    if (runs_on_host) return LapackDense<Real>::eigenvectors(g, values, v, vt, failed);
    kernels::eigenvectors<Real>(stream(), view_of(g), Vector<Real>(values, g.cols), view_of(v), workspace_);
    kernels::copy<Real>(stream(), view_of(v, Op::transpose), view_of(vt));
    fail_unless_finite(stream(), values, failed);
  }

  void singular_values(Out a, Real* values, int* failed) override {
    kernels::singular_values<Real>(stream(), view_of(a), Vector<Real>(values, a.cols), workspace_);
    fail_unless_finite(stream(), values, failed);
  }

  void qr(Out a, Real* tau, int* /*cannot fail*/) override {
    kernels::qr<Real>(stream(), view_of(a), Vector<Real>(tau, std::min(a.rows, a.cols)), workspace_);
  }

  void apply_q(In a, const Real* tau, Out c, int* /*cannot fail*/) override {
    kernels::apply_q<Real>(stream(), view_of(a), ConstVector<Real>(tau, std::min(a.rows, a.cols)), view_of(c),
                           workspace_);
  }

 private:
  kernels::Workspace workspace_;
  kernels::Version product_;
};

}  // namespace

template <class Real>
std::unique_ptr<DensePath<Real>> make_portable(const Stream& stream, const Capacity& capacity, bool with_plain_product,
                                               bool matrix_units) {
  return std::make_unique<Portable<Real>>(stream, capacity, with_plain_product, matrix_units);
}
template std::unique_ptr<DensePath<float>> make_portable(const Stream&, const Capacity&, bool, bool);
template std::unique_ptr<DensePath<double>> make_portable(const Stream&, const Capacity&, bool, bool);

}  // namespace tributary::linalg
