#pragma once

#include <vector>

#include <tributary/comm/world.hpp>
#include <tributary/study/results.hpp>

/// Checks on the host, in double precision. All are collective, and give errors as a share of the largest value.
namespace tributary::svd {

/// This rank's rows of a matrix, with contiguous columns, times a power of two that keeps their squares in range.
struct HostMatrix {
  std::vector<double> values;
  Index rows = 0, cols = 0;
  int exponent = 0;

  double* column(Index j) { return values.data() + j * rows; }
  const double* column(Index j) const { return values.data() + j * rows; }
  double& operator()(Index i, Index j) { return values[i + j * rows]; }
  double operator()(Index i, Index j) const { return values[i + j * rows]; }

  static HostMatrix zeros(Index rows, Index cols) { return {std::vector<double>(rows * cols), rows, cols}; }
  HostMatrix block(Index first_row, Index row_count, Index first_col, Index col_count) const;
  void set_block(Index first_row, Index first_col, const HostMatrix& from);

  /// Collective: scales all ranks' entries alike, so that the largest is near 1.
  void normalise(const comm::World& world);
};

/// This rank's a b, or aT b.
HostMatrix product(const HostMatrix& a, const HostMatrix& b, bool transpose = false);

/// The singular values by LAPACK's Householder QR, which overwrites `a`, and its SVD of R.
std::vector<double> lapack_values(const comm::World& world, HostMatrix& a);

study::Check compare_values(const std::vector<double>& values, const std::vector<double>& expected, double tolerance);

/// For a matrix too large for `lapack_values`, in time proportional to its size. The squares of the values must sum to
/// those of the entries, and each value, however small, must be near its counterpart in a random sketch of the rows.
study::Check check_by_invariants(const comm::World& world, const HostMatrix& a, Index first_row,
                                 const std::vector<double>& values, double tolerance);

/// Tests UT U = I, Vt V = I and A = U S Vt on random vectors.
study::Check check_vectors(const comm::World& world, const HostMatrix& a, const HostMatrix& u,
                           const std::vector<double>& values, const HostMatrix& vt, double tolerance);

}  // namespace tributary::svd
