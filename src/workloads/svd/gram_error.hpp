#pragma once

#include <optional>
#include <span>

#include <tributary/workloads/svd/workspace.hpp>

/// Error control for the `gram` method, which squares the condition number. The device measures the error with a probe,
/// a fixed random vector x: it compares (A^T A) x, from the computed Gram matrix, with A^T (A x). The host then decides
/// whether the singular values are accurate enough. The probe sees the errors of all large values at once, so a matrix
/// with hundreds of them is rejected at a lower condition number.
namespace tributary::svd {

/// The order of the block that `factor_leading_block` factorises.
inline constexpr Index leading_block_cols = 32;

/// Whether to bound the condition number with `factor_leading_block` before computing eigenvalues. That makes the host
/// wait once more, so it pays only for wide matrices, whose eigenvalues take long.
inline bool checks_condition_first(const Problem& problem) {
  return problem.method == Method::automatic && problem.cols > 8 * leading_block_cols;
}

/// Whether to queue the probe with the eigenvalues, before it is known to be needed. For wide matrices on a GPU the a
/// priori error bound is seldom tight enough, and the probe takes little time beside them.
bool probes_eagerly(const Problem& problem);

/// Queues the Cholesky factorisation of the Gram matrix's leading block, and writes the factor's diagonal to the report
/// in place of the values. The smallest singular value is at most the smallest of those entries, so they can show
/// cheaply that the `gram` method will fail.
template <class Real>
void factor_leading_block(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task);

/// `start_probe` queues this rank's term of A^T (A x), unless the Gram product has found it. `finish_probe` queues the
/// all-reduce, and writes the difference from (A^T A) x to the task's `probe_residual`.
template <class Real>
void start_probe(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task);
template <class Real>
void finish_probe(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task);

/// Queues a test of U's orthonormality: the largest magnitude in U^T (U x) - x goes to the task's `magnitude`.
template <class Real>
void probe_orthogonality(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task);

/// The error of the smallest singular value relative to the largest, if the Gram matrix's eigenvalues are in error by
/// `error` times the largest eigenvalue.
double gram_method_error(double condition, double error);

/// Whether Method::automatic tries `cholqr` in one pass before it takes two. That is for values only, and on a CPU,
/// where the host's extra wait costs nothing.
bool tries_one_pass(const Problem& problem);

/// A bound on the error of the singular values of R, the Cholesky factor of the computed Gram matrix. It is small if
/// the columns of A differ in length but are far from parallel, as features in different units often are.
///
/// Let D hold the columns' lengths d, and let E = R^T R - A^T A be at most e d_i d_j in entry (i, j). For a unit vector
/// x, the magnitude of x^T E x = |Rx|^2 - |Ax|^2 is then at most e (sum of d_j |x_j|)^2. It follows that it is at most
/// - e cols |Dx|^2, and e (sum of d_j) |Dx|, both by the Cauchy-Schwarz inequality;
/// - sqrt(|E| e cols) |Dx|, which is the geometric mean of the first of those and the norm |E|.
/// If the eigenvalues of D^-1 R^T R D^-1 exceed t, then |Dx| <= |Rx| / sqrt(t). That bounds |Rx| - |Ax| for every x,
/// and so, by the minimax principle, the error of every singular value.
struct OnePassBound {
  double least_eigenvalue;  ///< t; the bounds hold if `factor_gram_copy` succeeds with this shift
  double absolute;          ///< the bound on any value's error
  double relative;          ///< the bound on each value's error, relative to that value
};

/// The bound with the least t that meets both tolerances, given the Gram matrix's diagonal, e, and |E| relative to the
/// diagonal's largest entry. Empty if no matrix with that diagonal can meet them.
template <class Real>
std::optional<OnePassBound> one_pass_bound(std::span<const Real> diagonal, double entry_error, double norm_error);

/// Queues the Cholesky factorisation, in the workspace's R, of the Gram matrix less `shift` times its diagonal. That
/// succeeds only if the Gram matrix, scaled to a diagonal of ones, has no eigenvalue below `shift`.
template <class Real>
void factor_gram_copy(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task, double shift);

}  // namespace tributary::svd
