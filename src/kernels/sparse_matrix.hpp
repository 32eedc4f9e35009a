#pragma once

#include <memory>

#include <tributary/device/buffer.hpp>
#include <tributary/kernels/sparse_csr.hpp>

namespace tributary::kernels {

/// The tuned versions multiply this many vectors in one pass over the matrix, if they lie side by side in aligned rows.
inline constexpr int sparse_strip = 4;

/// Vectors in device memory that lie side by side: element i of vector w is `data[i * stride + w]`.
template <class T>
struct Strip {
  T* data;
  Index stride = 1;
};

/// A sparse matrix on the device, in the form that one version of the kernels wants, with the memory that they need.
/// So it serves one stream at a time. Each function queues its work, allocates nothing, and gives the same bits on
/// every run. kernels/sparse.hpp has the same on Views, with their shapes checked, and `make_sparse`.
template <class Real>
class SparseMatrix {
 public:
  SparseMatrix(const SparseMatrix&) = delete;
  virtual ~SparseMatrix() = default;

  const SparseShape& shape() const { return shape_; }

  /// y = A x, or y = AT x, for `width` vectors.
  void multiply(const Stream& stream, bool transpose, Strip<const Real> x, Strip<Real> y, Index width = 1);

  /// The logistic pass of kernels/logistic.hpp. `beta` starts with the intercept if there is one, and `sums`, which is
  /// one longer, receives the gradient and then the loss. The version for CPUs reads the matrix once.
  virtual void loss_and_gradient(const Stream& stream, const Real* y, const Real* beta, bool has_intercept,
                                 Real* sums) {
    unfused_loss_and_gradient(stream, y, beta, has_intercept, sums);
  }

  /// The same, as two products with a kernel between them.
  void unfused_loss_and_gradient(const Stream& stream, const Real* y, const Real* beta, bool has_intercept, Real* sums);

 protected:
  explicit SparseMatrix(const Csr<Real>& a);
  static double common_bytes(const SparseShape& shape);

  /// `multiply` for one vector.
  virtual void multiply_one(const Stream& stream, bool transpose, Strip<const Real> x, Strip<Real> y) = 0;
  /// And for `sparse_strip` of them, whose rows are aligned to 16 bytes.
  virtual void multiply_strip(const Stream& stream, bool transpose, Strip<const Real> x, Strip<Real> y);

 private:
  SparseShape shape_;
  Buffer<Real> residuals_;
  Buffer<double> partials_;
};

template <class Real>
using SharedCsr = std::shared_ptr<const Csr<Real>>;

}  // namespace tributary::kernels
