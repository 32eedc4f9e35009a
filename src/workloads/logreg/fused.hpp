#pragma once

#include <tributary/device/kernels.hpp>

namespace tributary::logreg {

template <class Real>
struct LabelledRows {
  ConstRows<Real> features;
  ConstVector<Real> labels;  ///< 0 or 1

  Index size() const { return features.extent(0); }
  Index cols() const { return features.extent(1); }
  LabelledRows block(Index first, Index count) const {
    const Kokkos::pair<Index, Index> range(first, first + count);
    return {Kokkos::subview(features, range, Kokkos::ALL), Kokkos::subview(labels, range)};
  }
};

/// Running sums for one stream: a row for each team or host thread, so that they add up in one order on every run.
template <class Real>
struct Workspace {
  /// For blocks of `cols` columns. `block_rows` only limits how many teams are worth their memory.
  Workspace(const Stream& stream, Index cols, Index block_rows);
  static double bytes(Index cols, Index block_rows);

  Rows<double> partials;  ///< each row: the intercept's gradient, the columns', the loss
  Index used = 0;         ///< the rows that are not zero
};

/// Queues the addition of the logistic loss and its gradient over `rows` to `workspace`, reading each row once.
/// If `beta` has one element more than a row, its first is the intercept.
template <class Real>
void accumulate(const Stream& stream, LabelledRows<Real> rows, ConstVector<Real> beta, Workspace<Real>& workspace);

/// Queues the move of what `workspace` holds to `sums`, which is one longer than beta: the gradient, then the loss.
template <class Real>
void collect(const Stream& stream, Workspace<Real>& workspace, Vector<Real> sums);

/// Queues the summed logistic loss and its gradient over `rows` on `stream`, reading each row once.
/// `sums` receives the gradient, then the loss, and is ready when `stream` is.
template <class Real>
void loss_and_gradient(const Stream& stream, LabelledRows<Real> rows, ConstVector<Real> beta,
                       Workspace<Real>& workspace, Vector<Real> sums) {
  accumulate(stream, rows, beta, workspace);
  collect(stream, workspace, sums);
}

}  // namespace tributary::logreg
