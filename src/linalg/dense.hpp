#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include <tributary/device/buffer.hpp>
#include <tributary/kernels/accuracy.hpp>

namespace tributary::linalg {

/// A non-owning, column-major matrix in device memory, as a BLAS takes it: `stride` is the leading dimension. Pass a
/// row-major matrix as its transpose.
///
/// This is separate from kernels::MatrixView for two reasons. It does not include Kokkos, so the solvers that use it
/// are built by the host compiler, which is many times faster than a GPU's. And it can only describe the layout that
/// every BLAS accepts, whereas a MatrixView has any strides. `view_of` in views.hpp converts it to a MatrixView.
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

/// A Matrix with no padding between its columns.
template <class Real>
Matrix<Real> packed(Real* data, Index rows, Index cols) {
  return {data, rows, cols, rows > 0 ? rows : 1};
}

enum class Op { none, transpose };
/// Whose implementation a Dense uses.
enum class Path {
  vendor,          ///< the GPU vendor's libraries; on a CPU, its BLAS and LAPACK
  portable,        ///< Tributary's Kokkos kernels, entirely on the device except for `svd`
  kokkos_kernels,  ///< the products of Kokkos Kernels, and the host's LAPACK
  plain,           ///< like portable, but with the plain versions of `multiply` and `add_gram`
};
inline const std::vector<std::string> path_names{"vendor", "portable", "kokkos-kernels", "plain"};

/// The largest factorisations that a Dense will be asked for, so that it can allocate beforehand.
struct Capacity {
  Index cols = 0;        ///< the order of square matrices; 0 if there are no factorisations
  Index qr_rows = 0;     ///< the most rows for `qr` and `apply_q`
  bool vectors = false;  ///< whether `svd` or `eigenvectors` will be called
  Index streams = 1;     ///< the streams that factorise at the same time, and should leave room for each other
};

/// Dense linear algebra on one stream. Each operation is queued there, and allocates nothing. No dimension may be zero.
/// A factorisation that fails sets `*failed`, which is in device memory; otherwise it leaves `*failed` unchanged. The
/// object that `make_dense` returns throws std::invalid_argument for shapes that do not match each other or that exceed
/// the Capacity. In formulas, aT is the transpose of a.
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

  /// Symmetric g = v diag(values) vT, with descending values. Both triangles of `g` must be filled, and it must be
  /// positive semidefinite up to rounding. Destroys `g`. It needs a Capacity with vectors.
  virtual void eigenvectors(Out g, Real* values, Out v, Out vt, int* failed) = 0;

  /// Computes `add_gram` and y = a x. Some paths do both in one pass over `a`.
  virtual void add_gram_and_multiply(const char* label, In a, Out g, const Real* x, Real* y) = 0;

  /// Whether this path has `add_gram_and_normal_product` for a matrix with that many columns.
  virtual bool fuses_normal_product(Index /*cols*/) const { return false; }
  /// Computes `add_gram` and adds aT (a x) to z, in one pass over `a`.
  virtual void add_gram_and_normal_product(const char* /*label*/, In /*a*/, Out /*g*/, const Real* /*x*/, Real* /*z*/) {
    throw std::invalid_argument("tributary::linalg::Dense: this path cannot fuse aT (a x) with the Gram product");
  }

  /// The error bound of one call of `add_gram` on a matrix of `cols` columns.
  virtual kernels::GramAccuracy gram_accuracy(Index cols) const = 0;

  /// One line for each function that has been called, naming whose code ran it, as in "cholesky: cuSOLVER".
  virtual std::vector<std::string> routines_run() const = 0;

  /// Whether Tributary's own kernels have run any call on matrix units (tensor cores). A BLAS does not say.
  virtual bool used_matrix_units() const { return false; }
};

/// The libraries behind a path; empty for one that this build lacks.
std::string libraries_of(Path path);

/// Why this build cannot use `path`; empty if it can.
std::string obstacle_to(Path path);

/// An estimate of the most memory that a Dense uses.
Footprint footprint_of(Path path, const Capacity& capacity, std::size_t element_bytes);

/// `matrix_units` says whether the portable path may use matrix units (tensor cores).
template <class Real>
std::unique_ptr<Dense<Real>> make_dense(const Stream& stream, Path path, const Capacity& capacity = {},
                                        bool matrix_units = true);

/// Limits the threads of a multithreaded host BLAS. By default it would use every core in every rank.
void set_host_blas_threads(int threads);

}  // namespace tributary::linalg
