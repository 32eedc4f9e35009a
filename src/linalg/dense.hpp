#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include <tributary/device/buffer.hpp>
#include <tributary/kernels/accuracy.hpp>

namespace tributary::linalg {

/// A matrix in device memory whose columns are contiguous and `stride` apart. It owns nothing.
/// A matrix with contiguous rows is the transpose of one of these.
template <class Real>
struct Matrix {
  Real* data = nullptr;
  Index rows = 0, cols = 0, stride = 0;

  Matrix block(Index first_row, Index row_count, Index first_col, Index col_count) const {
    return {data + first_row + first_col * stride, row_count, col_count, stride};
  }
  Matrix row_block(Index first, Index count) const { return block(first, count, 0, cols); }
  Matrix col_block(Index first, Index count) const { return block(0, rows, first, count); }
  template <class Const, class = std::enable_if_t<std::is_same_v<Const, const Real>>>
  operator Matrix<Const>() const {
    return {data, rows, cols, stride};
  }
};

template <class Real>
Matrix<Real> packed(Real* data, Index rows, Index cols) {
  return {data, rows, cols, rows > 0 ? rows : 1};
}

enum class Op { none, transpose };
enum class Path {
  vendor,          ///< the device maker's libraries; on a CPU, its BLAS and LAPACK
  portable,        ///< the kernel library, wholly on the device but for `svd` and `eigenvectors`
  kokkos_kernels,  ///< that library's products, and the host's LAPACK
  plain,           ///< as portable, with the plain version in `multiply` and `add_gram`
};
inline const std::vector<std::string> path_names{"vendor", "portable", "kokkos-kernels", "plain"};

/// The largest factorisations that a Dense will be asked for, so that it can allocate beforehand.
struct Capacity {
  Index cols = 0;     ///< the order of square matrices; 0 if there are no factorisations
  Index qr_rows = 0;  ///< the most rows for `qr` and `apply_q`
  bool vectors = false;
  Index streams = 1;  ///< that factorise at once on the device, and should leave each other room
};

/// Dense operations on one stream. Each is queued there and allocates nothing. No dimension may be zero.
/// A factorisation that fails sets `*failed`, in device memory, and otherwise leaves it alone.
/// Those from `make_dense` throw std::invalid_argument for shapes that do not fit each other or the Capacity.
template <class Real>
class Dense {
 public:
  using In = Matrix<const Real>;
  using Out = Matrix<Real>;

  Dense() = default;
  Dense(const Dense&) = delete;
  virtual ~Dense() = default;

  /// c = alpha op(a) b + beta c.
  virtual void multiply(const char* label, Op op, Real alpha, In a, In b, Real beta, Out c) = 0;
  /// y = op(a) x + beta y.
  virtual void multiply_vector(const char* label, Op op, In a, const Real* x, Real beta, Real* y) = 0;
  /// Adds aT a to the upper triangle of `g`. The lower triangle becomes undefined.
  virtual void add_gram(const char* label, In a, Out g) = 0;
  /// b = b inverse(r), for upper triangular r.
  virtual void solve_right(const char* label, In r, Out b) = 0;

  /// Replaces the upper triangle of `g` by R, where g = RT R.
  virtual void cholesky(Out g, int* failed) = 0;
  /// The eigenvalues, in any order, of the symmetric matrix whose upper triangle `g` holds. Destroys `g`.
  virtual void eigenvalues(Out g, Real* values, int* failed) = 0;
  /// The singular values of square `a`, in any order, to within rounding of the largest. Destroys `a`.
  virtual void singular_values(Out a, Real* values, int* failed) = 0;
  /// Square a = u diag(values) vt, with descending values. Destroys `a`.
  virtual void svd(Out a, Real* values, Out u, Out vt, int* failed) = 0;
  /// Householder QR, stored as LAPACK's geqrf stores it.
  virtual void qr(Out a, Real* tau, int* failed) = 0;
  /// c = Q c, for the Q that `qr` left in `a` and `tau`.
  virtual void apply_q(In a, const Real* tau, Out c, int* failed) = 0;

  /// Symmetric g = v diag(values) vT, with descending values, where `g` is whole and has no negative eigenvalue beyond
  /// rounding. Destroys `g`. It needs a Capacity with vectors.
  virtual void eigenvectors(Out g, Real* values, Out v, Out vt, int* failed) { svd(g, values, v, vt, failed); }

  /// `add_gram`, and y = a x, which a path may get from the same pass.
  virtual void add_gram_and_multiply(const char* label, In a, Out g, const Real* x, Real* y) {
    add_gram(label, a, g);
    multiply_vector(label, Op::none, a, x, 0, y);
  }

  /// What one call of `add_gram` promises for a matrix of `cols` columns.
  virtual kernels::GramAccuracy gram_accuracy(Index /*cols*/) const { return {}; }

  /// Whose code ran each of the functions that have been called, as in "cholesky: cuSOLVER".
  virtual std::vector<std::string> routines_run() const { return {}; }
};

/// The libraries behind a path; empty for one that this build lacks.
std::string libraries_of(Path path);

/// Why this build cannot take `path`; empty if it can.
std::string obstacle_to(Path path);

/// About the most memory that a Dense takes.
Footprint footprint_of(Path path, const Capacity& capacity, std::size_t element_bytes);

template <class Real>
std::unique_ptr<Dense<Real>> make_dense(const Stream& stream, Path path, const Capacity& capacity = {});

/// Tells a threaded host BLAS how many threads it may start. Left alone, it takes every core in every rank.
void set_host_blas_threads(int threads);

}  // namespace tributary::linalg
