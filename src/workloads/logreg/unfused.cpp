#include <tributary/workloads/logreg/unfused.hpp>

namespace tributary::logreg {

template <class Real>
Unfused<Real>::Unfused(const Stream& stream, linalg::Path path, Index block_rows, bool wait_after_each)
    : stream_(stream),
      dense_(linalg::make_dense<Real>(stream, path)),
      temporaries_(uninitialised<Rows<Real>>("tributary::logreg::temporaries", 3, block_rows)),
      total_(uninitialised<Vector<double>>("tributary::logreg::total", 1)),
      wait_after_each_(wait_after_each) {}

template <class Real>
void Unfused<Real>::accumulate(LabelledRows<Real> rows, ConstVector<Real> beta, Vector<Real> sums) {
  namespace math = compat::math;
  const Index n = rows.size(), first_weight = static_cast<Index>(beta.extent(0)) - rows.cols();
  const linalg::Matrix<const Real> transposed{rows.features.data(), rows.cols(), n,
                                              static_cast<Index>(rows.features.stride(0))};
  const Real *y = rows.labels.data(), *intercept = beta.data();
  Real *z = temporaries_.data(), *small = z + temporaries_.extent(1), *term = small + temporaries_.extent(1);
  Real *intercept_sum = sums.data(), *loss_sum = sums.data() + beta.extent(0);
  double* total = total_.data();

  const auto pause = [&] {
    if (wait_after_each_) stream_.wait("tributary::logreg: --sync op");
  };
  const auto apply = [&](const char* label, Index count, const auto& kernel) {
    for_each(stream_, label, count, kernel);
    pause();
  };
  const auto sum_terms = KOKKOS_LAMBDA(Index i, double& sum) {
    sum += term[i];
  };

  dense_->multiply_vector("tributary::logreg::margins", linalg::Op::transpose, transposed, beta.data() + first_weight,
                          0, z);
  pause();
  if (first_weight > 0)
    apply(
        "tributary::logreg::intercept", n, KOKKOS_LAMBDA(Index i) { z[i] += *intercept; });
  apply(
      "tributary::logreg::orient", n, KOKKOS_LAMBDA(Index i) { z[i] *= 1 - 2 * y[i]; });
  apply(
      "tributary::logreg::exp", n, KOKKOS_LAMBDA(Index i) { small[i] = math::exp(-math::fabs(z[i])); });
  apply(
      "tributary::logreg::log1p", n, KOKKOS_LAMBDA(Index i) { term[i] = math::log1p(small[i]); });
  apply(
      "tributary::logreg::hinge", n, KOKKOS_LAMBDA(Index i) { term[i] += z[i] > 0 ? z[i] : 0; });
  reduce(stream_, "tributary::logreg::sum", n, sum_terms, Scalar<double>(total));
  apply(
      "tributary::logreg::add", 1, KOKKOS_LAMBDA(Index) { *loss_sum += static_cast<Real>(*total); });
  apply(
      "tributary::logreg::sigmoid", n,
      KOKKOS_LAMBDA(Index i) { term[i] = (z[i] > 0 ? 1 : small[i]) / (1 + small[i]); });
  apply(
      "tributary::logreg::residual", n, KOKKOS_LAMBDA(Index i) { term[i] *= 1 - 2 * y[i]; });
  if (first_weight > 0) {
    reduce(stream_, "tributary::logreg::sum", n, sum_terms, Scalar<double>(total));
    apply(
        "tributary::logreg::add", 1, KOKKOS_LAMBDA(Index) { *intercept_sum += static_cast<Real>(*total); });
  }
  dense_->multiply_vector("tributary::logreg::gradient", linalg::Op::none, transposed, term, 1,
                          sums.data() + first_weight);
  pause();
}

template class Unfused<float>;
template class Unfused<double>;

}  // namespace tributary::logreg
