#pragma once

#include <tributary/workloads/svd/resources.hpp>

/// The guard of the gram route: what it measures on the device, and what the host concludes.
namespace tributary::svd {

/// The order of the leading block that `screen` factorises.
inline constexpr Index screened_cols = 32;

/// Whether the eigenvalues take so long that it pays to `screen` first, which costs a wait of its own.
inline bool is_worth_screening(const Problem& problem) {
  return problem.method == Method::automatic && problem.cols > 8 * screened_cols;
}

/// Whether the probe is made before it is known to be needed. At those widths a GPU's bound is seldom enough, and the
/// probe keeps it busy while the host looks at the screen.
bool probes_at_once(const Problem& problem);

/// Queues the Cholesky factor of the Gram matrix's leading block, and reports its diagonal in place of the values.
/// The least singular value is at most the least of those, which can show at once that the route will fail.
template <class Real>
void screen(StreamResources<Real>& on, Task<Real>& task);

/// Queues this rank's part of AT (A probe); and then its sum over the ranks, and the report of the discrepancy.
template <class Real>
void start_probe(StreamResources<Real>& on, Task<Real>& task);
template <class Real>
void finish_probe(StreamResources<Real>& on, Task<Real>& task);

/// Queues the report, in `magnitude`, of the largest entry of UT (U probe) - probe.
template <class Real>
void probe_vectors(StreamResources<Real>& on, Task<Real>& task);

/// The error of the least singular value as a share of the largest, if the eigenvalues of the Gram matrix are off by
/// `error` times the largest.
double gram_route_error(double condition, double error);

}  // namespace tributary::svd
