#pragma once

#include <tributary/kernels/sparse_matrix.hpp>
#include <tributary/linalg/dense.hpp>

/// Sparse matrices by path, for code without Kokkos. `kokkos_kernels` is that library's `spmv` with a stored transpose,
/// and `plain` the plain version of kernels/sparse.hpp. The others are its tuned version: no vendor's library is used.
namespace tributary::linalg {

/// Why this build cannot take `path`, as the reason for a Skip; empty if it can.
std::string sparse_obstacle(Path path);

/// Whose code multiplies on `path`.
const char* sparse_maker(Path path);

/// As kernels::make_sparse. Throws std::invalid_argument if there is an obstacle.
template <class Real>
std::unique_ptr<kernels::SparseMatrix<Real>> make_sparse(const Stream& stream, Path path, kernels::SharedCsr<Real> a);

/// About the most that `make_sparse` takes, beside `a`.
template <class Real>
Footprint sparse_footprint(Path path, const kernels::SparseShape& shape);

}  // namespace tributary::linalg
