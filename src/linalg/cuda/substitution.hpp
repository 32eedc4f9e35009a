#pragma once

#include <tributary/linalg/dense.hpp>

/// Tributary's own triangular solve for a panel of columns in double, on tensor cores.
namespace tributary::linalg::cuda {

/// Whether this device has FP64 tensor cores and enough shared memory.
bool supports_substitution();

/// Queues b = b inverse(r), in one pass over `b`, for upper triangular `r` of up to `tuning::substitution_cols`
/// columns.
void substitute(const Stream& stream, Matrix<const double> r, Matrix<double> b);

}  // namespace tributary::linalg::cuda
