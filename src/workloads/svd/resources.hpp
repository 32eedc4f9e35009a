#pragma once

#include <tributary/workloads/svd/solver.hpp>

namespace tributary::svd {

/// What one stream has to work with, for one matrix after another.
template <class Real>
struct StreamResources {
  using Matrix = linalg::Matrix<Real>;

  StreamResources(const Stream& queue, comm::Communicator& transport, const Problem& whole);
  static Index stack_rows(const Problem& problem, int ranks);
  static linalg::Capacity capacity(const Problem& problem, int ranks);

  /// Calls `call(first, count)` for each of this rank's blocks.
  template <class Call>
  void for_each_block(Call call) const {
    comm::in_pieces(own_rows, block_rows, call);
  }

  Matrix square(const Buffer<Real>& buffer) const { return linalg::packed(buffer.data(), problem.cols, problem.cols); }
  Matrix block(Index rows) const { return linalg::packed(stack.data(), rows, problem.cols); }

  Stream stream;
  comm::Communicator& comm;
  Problem problem;
  Index own_rows, block_rows;
  std::unique_ptr<linalg::Dense<Real>> dense;
  Buffer<Real> stack;         ///< a block, under a triangle
  Buffer<Real> r, spare;      ///< square
  Buffer<Real> probe, image;  ///< a random vector, and its product with a block
};

/// One matrix on its way through the routes.
template <class Real>
struct Task {
  explicit Task(const Problem& problem, Index own_rows);

  // Parts of `report`: all that the host must see to judge a route.
  Real* values() const { return report.data(); }
  Real* first_diagonal() const { return report.data() + cols; }  ///< of the matrix's own Gram matrix
  Real* last_diagonal() const { return report.data() + 2 * cols; }
  Real* discrepancy() const { return last_diagonal(); }  ///< for `gram`: (AT A) probe - AT (A probe)
  Real* magnitude() const { return report.data() + 3 * cols; }

  /// AT (A probe), which follows the Gram matrix and is summed with it.
  Real* probed() const { return gram.data() + cols * cols; }

  Index cols;
  linalg::Matrix<const Real> a;
  int exponent = 0;  ///< the routes work on 2^exponent a
  Buffer<Real> gram, report, u, vt;
  Buffer<int> failed;
};

}  // namespace tributary::svd
