#pragma once

#include <tributary/kernels/views.hpp>
#include <tributary/kernels/workspace.hpp>

/// Householder reduction to tridiagonal or bidiagonal form. "Band" stands for either.
namespace tributary::kernels {

/// The vectors of one Householder step: the reflector u, and p = tau AT u. `dot_terms` holds the terms of tau/2 pT u.
struct Reflection {
  double *u, *p, *dot_terms;
};

/// The arguments of one step, which applies the `previous` reflection to `a` and computes the `next` one from the first
/// column of `a`.
///
/// For a symmetric matrix the update is a -= u wT + w uT, with w = p - (tau/2 pT u) u, and `a` starts one row below the
/// diagonal entry. For any other matrix, steps alternate between the matrix and its transpose, and the update is a -= p
/// uT.
struct BandTask {
  MatrixView<double> a;
  Reflection previous, next;
  double *diagonal, *off_diagonal;  ///< where this step writes its entries of the band
  /// Unless these are null, the version for GPUs also keeps u and tau here.
  double *kept_u = nullptr, *kept_tau = nullptr;
};

/// Queues the step in the version for CPUs. The rows or the columns of `a` must be contiguous.
void band_step_simd(const Stream& stream, const char* label, const BandTask& task, bool is_symmetric, int threads);

/// `eigenvalues` or `singular_values`, with a choice between the two tuned versions.
template <class Real>
void spectrum(const Stream& stream, MatrixView<const Real> a, bool is_symmetric, Vector<Real> values,
              const Workspace& workspace, Version version);

}  // namespace tributary::kernels
