#pragma once

#include <memory>

#include <tributary/linalg/dense.hpp>

namespace tributary::linalg {

/// What the vendor calls its two libraries.
struct LibraryNames {
  const char *blas, *solver;
};
LibraryNames library_names();

/// The calls of a GPU maker's BLAS and LAPACK that the vendor path needs, on one stream. Each of cuda/, hip/ and sycl/
/// defines them, and nothing more. A factorisation that fails sets `*failed`, in device memory.
template <class Real>
class Library {
 public:
  using In = Matrix<const Real>;
  using Out = Matrix<Real>;

  Library(const Stream& stream, bool factorises);
  ~Library();

  void gemm(Op op, Real alpha, In a, In b, Real beta, Out c);
  void gemv(Op op, In a, const Real* x, Real beta, Real* y);
  /// Adds aT a to the upper triangle of `g`.
  void syrk(In a, Out g);
  /// `batch` products leftT right of matrices with the shape and stride of `like`, into packed squares. `lists`, in
  /// device memory, has the addresses of all the left ones, the right ones, and the outputs.
  void gemm_batched(In like, const Real** lists, int batch);

  /// These three read the lower triangle, on which cuSOLVER is twice as fast as on the other.
  void potrf(Out a, int* failed);
  void syevd(Out a, Real* ascending, int* failed);
  void sytrd(Matrix<double> a, double* diagonal, double* beside, double* tau, int* failed);

  void gesvd(Out a, Real* values, Out u, Out vt, int* failed);
  void geqrf(Out a, Real* tau, int* failed);
  void ormqr(In a, const Real* tau, Out c, int* failed);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The memory that a factorisation borrows. What a library asks for does not always grow with the matrix, so this grows
/// on first use, during the warm-up.
class Scratch {
 public:
  explicit Scratch(Stream stream) : stream_(std::move(stream)) {}

  template <class T>
  T* room_for(Index count) {
    if (count > work_.size()) {
      stream_.wait("tributary::linalg: a workspace is replaced next");
      work_ = {"tributary::linalg::solver_work", count};
    }
    return reinterpret_cast<T*>(work_.data());
  }

  /// Where a library leaves its status; and queues `*failed` = 1 unless that is 0.
  int* info() const { return info_.data(); }
  void keep_status(int* failed) const;

 private:
  Stream stream_;
  Buffer<double> work_;
  Buffer<int> info_{"tributary::linalg::info", 1};
};

}  // namespace tributary::linalg
