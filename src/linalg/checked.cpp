// The wrapper that validates the arguments of every call to a Dense, so that the paths need not.
#include <stdexcept>

#include <tributary/kernels/shapes.hpp>
#include <tributary/linalg/paths.hpp>
#include <tributary/support/format.hpp>

namespace tributary::linalg {
namespace {

template <class Real>
class Checked final : public Dense<Real> {
 public:
  using typename Dense<Real>::In;
  using typename Dense<Real>::Out;

  Checked(std::unique_ptr<DensePath<Real>> path, const Capacity& capacity)
      : path_(std::move(path)), capacity_(capacity) {}

  void multiply(const char* label, Op op, Real alpha, In a, In b, Real beta, Out c) override {
    begin(Routine::multiply, a);
    require("b", b, op == Op::none ? a.cols : a.rows, b.cols);
    require("c", c, op == Op::none ? a.rows : a.cols, b.cols);
    path_->multiply(label, op, alpha, a, b, beta, c);
  }

  void multiply_vector(const char* label, Op op, In a, const Real* x, Real beta, Real* y) override {
    begin(Routine::multiply_vector, a);
    path_->multiply_vector(label, op, a, x, beta, y);
  }

  void add_gram(const char* label, In a, Out g) override {
    begin(Routine::add_gram, a);
    require("g", g, a.cols, a.cols);
    path_->add_gram(label, a, g);
  }

  void add_gram_and_multiply(const char* label, In a, Out g, const Real* x, Real* y) override {
    begin(Routine::add_gram, a);
    require("g", g, a.cols, a.cols);
    path_->add_gram_and_multiply(label, a, g, x, y);
  }

  bool fuses_normal_product(Index cols) const override { return path_->fuses_normal_product(cols); }

  void add_gram_and_normal_product(const char* label, In a, Out g, const Real* x, Real* z) override {
    begin(Routine::add_gram, a);
    require("g", g, a.cols, a.cols);
    if (!fuses_normal_product(a.cols)) refuse(formatted("this path cannot fuse aT (a x) for {} columns", a.cols));
    path_->add_gram_and_normal_product(label, a, g, x, z);
  }

  void solve_right(const char* label, In r, Out b) override {
    begin(Routine::solve_right, b);
    require("r", r, b.cols, b.cols);
    path_->solve_right(label, r, b);
  }

  void cholesky(Out g, int* failed) override {
    begin_square(Routine::cholesky, g);
    path_->cholesky(g, failed);
  }

  void eigenvalues(Out g, Real* values, int* failed) override {
    begin_square(Routine::eigenvalues, g);
    path_->eigenvalues(g, values, failed);
  }

  void singular_values(Out a, Real* values, int* failed) override {
    begin_square(Routine::singular_values, a);
    path_->singular_values(a, values, failed);
  }

  void svd(Out a, Real* values, Out u, Out vt, int* failed) override {
    begin_vectors(Routine::svd, a, u, vt);
    path_->svd(a, values, u, vt, failed);
  }

  void eigenvectors(Out g, Real* values, Out v, Out vt, int* failed) override {
    begin_vectors(Routine::eigenvectors, g, v, vt);
    path_->eigenvectors(g, values, v, vt, failed);
  }

  kernels::GramAccuracy gram_accuracy(Index cols) const override { return path_->gram_accuracy(cols); }

  void qr(Out a, Real* tau, int* failed) override {
    begin(Routine::qr, a);
    require_capacity(a, capacity_.qr_rows, "qr_rows");
    path_->qr(a, tau, failed);
  }

  void apply_q(In a, const Real* tau, Out c, int* failed) override {
    begin(Routine::apply_q, a);
    require("c", c, a.rows, c.cols);
    for (const In matrix : {a, In(c)}) require_capacity(matrix, capacity_.qr_rows, "qr_rows");
    path_->apply_q(a, tau, c, failed);
  }

  std::vector<std::string> routines_run() const override { return path_->routines_run(); }
  bool used_matrix_units() const override { return path_->used_matrix_units(); }

 private:
  std::string name() const { return formatted("tributary::linalg::Dense::{}", name_of(current_)); }
  [[noreturn]] void refuse(const std::string& why) const { throw std::invalid_argument(name() + ": " + why); }

  void begin(Routine routine, In a) {
    current_ = routine;
    require("the matrix", a, a.rows, a.cols);
    path_->record(routine, a.cols);
  }

  void begin_square(Routine routine, In a) {
    begin(routine, a);
    require("the matrix", a, a.cols, a.cols);
    require_capacity(a, capacity_.cols, "cols");
  }

  void begin_vectors(Routine routine, In a, In left, In vt) {
    begin_square(routine, a);
    require("the matrix of left vectors", left, a.cols, a.cols);
    require("vt", vt, a.cols, a.cols);
    if (!capacity_.vectors) refuse("it needs a Capacity with vectors");
  }

  void require(const char* what, In a, Index rows, Index cols) const {
    if (a.rows != rows || a.cols != cols) kernels::refuse_shape(name().c_str(), what, a.rows, a.cols, rows, cols);
    if (a.rows >= 0 && a.cols >= 0 && (a.cols <= 1 || a.stride >= a.rows)) return;
    refuse(formatted("{} cannot be {} x {} with a stride of {}", what, a.rows, a.cols, a.stride));
  }

  void require_capacity(In a, Index max_rows, const char* field) const {
    if (a.cols <= capacity_.cols && a.rows <= max_rows) return;
    const bool is_too_wide = a.cols > capacity_.cols;
    refuse(formatted("a matrix of {} x {} is beyond the Capacity, whose {} is {}", a.rows, a.cols,
                     is_too_wide ? "cols" : field, is_too_wide ? capacity_.cols : max_rows));
  }

  std::unique_ptr<DensePath<Real>> path_;
  Capacity capacity_;
  Routine current_ = Routine::multiply;
};

}  // namespace

template <class Real>
std::unique_ptr<Dense<Real>> checked(std::unique_ptr<DensePath<Real>> path, const Capacity& capacity) {
  return std::make_unique<Checked<Real>>(std::move(path), capacity);
}
template std::unique_ptr<Dense<float>> checked(std::unique_ptr<DensePath<float>>, const Capacity&);
template std::unique_ptr<Dense<double>> checked(std::unique_ptr<DensePath<double>>, const Capacity&);

}  // namespace tributary::linalg
