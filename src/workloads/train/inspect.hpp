#pragma once

#include <tributary/workloads/train/model.hpp>

/// Work off the clock that is too large for one host thread.
namespace tributary::train {

/// Calls `task(i)` for every i below `count`, and returns when all are done.
void on_host_threads(Index count, const std::function<void(Index)>& task);

/// Queues the starting values of a rank's `rows`.
template <class Real>
void fill_tables(const Stream& stream, const Model& model, const Split& split, Real* rows);

/// Queues, for each row of that rank's table number `table`, the product of `probe` and what the row has gained since.
template <class Real>
void project_gains(const Stream& stream, const Model& model, const Split& split, const Real* rows, Index table,
                   const double* probe, double* gains);

/// A hash of every bit of an array in device memory. It waits for `stream`.
template <class Real>
std::uint64_t digest_of(const Stream& stream, const Real* data, Index count);

}  // namespace tributary::train
