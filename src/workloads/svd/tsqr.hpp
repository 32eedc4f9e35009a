#pragma once

#include <tributary/workloads/svd/resources.hpp>

namespace tributary::svd {

/// Householder QR of a tall matrix as a tree of merges. Each stacks the triangle so far on more rows, and factorises
/// the stack: first this rank's blocks in turn, then other ranks' triangles, in a binomial tree with its root at rank
/// 0. Triangles keep their true heights, since padding would spoil Q where the rank is deficient.
template <class Real>
class Tsqr {
 public:
  explicit Tsqr(StreamResources<Real>& on);
  static double bytes(const Problem& problem, int ranks);

  /// Queues the whole route, and leaves the values in the task's report on every rank.
  void run(Task<Real>& task);

 private:
  struct Merge {
    Index top, bottom;  ///< the heights of the two parts
    Index first_row;    ///< of the bottom part, if it is a block
    int peer;           ///< whose triangle the bottom part is; -1 for a block
    linalg::Matrix<Real> stack = {};
    Real* tau = nullptr;
  };

  void reduce(Task<Real>& task);
  void expand(Task<Real>& task);
  comm::Message message(int peer, linalg::Matrix<Real> matrix) const;
  linalg::Matrix<Real> rows_in(const Buffer<Real>& buffer, Index rows) const;

  StreamResources<Real>& on_;
  std::vector<Merge> merges_;
  int parent_ = -1;
  Index height_ = 0;  // of this rank's last triangle
  Buffer<Real> reflectors_, taus_;
};

}  // namespace tributary::svd
