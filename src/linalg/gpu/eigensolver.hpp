#pragma once

#include <tributary/kernels/workspace.hpp>
#include <tributary/linalg/gpu/library.hpp>

namespace tributary::linalg {

/// The vendor path's symmetric eigenproblems, on one stream, with the arguments of a Dense. The reduction to
/// tridiagonal form is Tributary's on CUDA and the library's elsewhere, and Tributary's Kokkos kernels solve the
/// tridiagonal problem. Both precisions work in double, because the time is mostly latency.
template <class Real>
class Eigensolver {
 public:
  using In = Matrix<const Real>;
  using Out = Matrix<Real>;

  Eigensolver(Stream stream, Library<Real>& library, const kernels::Workspace& workspace, const Capacity& capacity);

  /// Whose code finds the eigenvalues, or also the eigenvectors, of a matrix of this order.
  static const char* provider(Index order, bool with_vectors);

  void eigenvalues(In g, Real* values, int* failed);
  void singular_values(In a, Real* values, int* failed);
  void eigenvectors(Out g, Real* values, Out v, Out vt, int* failed);

  /// A square matrix of up to the Capacity's order, which the caller may use between those calls.
  Out spare(Index order) const { return packed(reinterpret_cast<Real*>(squares_.data()), order, order); }

 private:
  void largest_eigenvalues(In a, Index order, Real* values, int* failed);
  void tridiagonalise(In a, Index order, bool keeps_reflectors, int* failed);

  Stream stream_;
  Library<Real>& library_;
  const kernels::Workspace& workspace_;
  Index concurrent_streams_;
  Buffer<double> squares_, bands_, reduction_work_;
};

}  // namespace tributary::linalg
