#pragma once

#include <tributary/kernels/views.hpp>

/// The logistic loss and its gradient, summed over the rows of `x`, whose labels `y` are 0 or 1:
///     z = x beta    loss = sum of log(1 + exp(z)) - y z    gradient = xT (sigmoid(z) - y)
/// If `beta` has one element more than a row, its first is the intercept.
namespace tributary::kernels {

/// Running sums for one stream: a row for each team or host thread, so that they add up in one order on every run.
struct LogisticSums {
  /// For blocks of `cols` columns. `block_rows` only limits how many teams are worth their memory.
  LogisticSums(const Stream& stream, Index cols, Index block_rows);
  static double bytes(Index cols, Index block_rows);

  Rows<double> partials;  ///< each row: the intercept's gradient, the columns', the loss
  Index used = 0;         ///< the rows that are not zero
  Vector<char> mail;      ///< between teams that share long rows
};

/// Queues the addition of the loss and gradient to `running`. The tuned versions read `x` once if its rows are
/// contiguous, and on a GPU at most 4,096 long; otherwise the second reading comes from the cache.
template <class Real>
void add_logistic(const Stream& stream, MatrixView<const Real> x, ConstVector<Real> y, ConstVector<Real> beta,
                  LogisticSums& running, Version version = tuned);

/// Queues the move of what `running` holds to `sums`, which is one longer than beta: the gradient, then the loss.
template <class Real>
void collect_logistic(const Stream& stream, LogisticSums& running, Vector<Real> sums);

/// Queues both, on a GPU as one launch where it can. `sums` is ready when `stream` is.
template <class Real>
void loss_and_gradient(const Stream& stream, MatrixView<const Real> x, ConstVector<Real> y, ConstVector<Real> beta,
                       LogisticSums& running, Vector<Real> sums, Version version = tuned);

/// Queues the addition of each row of `others` to `sums`, in order.
template <class Real>
void add_rows(const Stream& stream, MatrixView<const Real> others, Vector<Real> sums);

}  // namespace tributary::kernels
