#include <tributary/workloads/logreg/unfused.hpp>

#include <tributary/kernels/logistic_arrays.hpp>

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
  const Index n = rows.size(), first_weight = static_cast<Index>(beta.extent(0)) - rows.cols();
  const linalg::Matrix<const Real> transposed{rows.features.data(), rows.cols(), n,
                                              static_cast<Index>(rows.features.stride(0))};
  const auto temporaries = rows_at(temporaries_.data(), 3, n, temporaries_.extent(1));
  const auto pause = [&] {
    if (wait_after_each_) stream_.wait("tributary::logreg: --sync op");
  };

  dense_->multiply_vector("tributary::logreg::margins", linalg::Op::transpose, transposed, beta.data() + first_weight,
                          0, temporaries.data());
  pause();
  kernels::logistic_by_arrays<Real>(stream_, temporaries, rows.labels, ConstVector<Real>(beta.data(), first_weight),
                                    Scalar<double>(total_.data()), sums, pause);
  dense_->multiply_vector("tributary::logreg::gradient", linalg::Op::none, transposed,
                          temporaries.data() + 2 * temporaries.stride(0), 1, sums.data() + first_weight);
  pause();
}

template class Unfused<float>;
template class Unfused<double>;

}  // namespace tributary::logreg
