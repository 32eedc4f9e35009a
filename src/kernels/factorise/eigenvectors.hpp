#pragma once

#include <tributary/kernels/views.hpp>
#include <tributary/kernels/workspace.hpp>

/// The eigenvectors of a symmetric matrix, once it has been reduced to tridiagonal form.
namespace tributary::kernels {

/// A tridiagonal matrix, and the Householder reduction that gave it. All is in device memory, and all is destroyed.
struct TridiagonalForm {
  Index order;
  double *diagonal, *off_diagonal;  ///< each has `order` elements; the last of `off_diagonal` is not read
  double *reflectors, *tau;         ///< as LAPACK's sytrd leaves them in a lower triangle without padding
};

/// The working memory of the functions below.
struct EigenvectorMemory {
  double* squares[3];  ///< each holds order x order doubles
  double* vectors;     ///< `tuning::merge_vectors` times `order` doubles
};

/// Queues the eigenvalues of the tridiagonal matrix in descending order, which replace its diagonal, and its
/// eigenvectors, which become the columns of `memory.squares[0]`. The eigenvalues are NaN if it is not finite.
void divide_and_conquer(const Stream& stream, const TridiagonalForm& form, const EigenvectorMemory& memory,
                        const Workspace& workspace);

/// Queues the descending eigenvalues of the matrix that was reduced, and its eigenvectors as the columns of `v`.
template <class Real>
void eigenvectors(const Stream& stream, const TridiagonalForm& form, Vector<Real> values, MatrixView<Real> v,
                  const EigenvectorMemory& memory, const Workspace& workspace);

}  // namespace tributary::kernels
