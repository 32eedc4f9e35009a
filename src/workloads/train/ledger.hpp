#pragma once

#include <span>

#include <tributary/workloads/train/judge.hpp>

namespace tributary::train {

/// The host's account of what every row of a rank's tables must have gained since the start, as a Probe sees it.
/// `ids` and `gradients` lie as a Shard's do.
template <class Real>
class Ledger {
 public:
  Ledger(const Model& model, const Split& split);
  static double bytes(const Model& model, const Split& split);

  const Probe& probe() const { return probe_; }

  /// Adds this rank's rows to the `sums` that one sample must have now in each table of the model, and to their
  /// `tolerances`.
  void add_bags(const Id* ids, Index sample, double* sums, double* tolerances) const;

  /// Enters a step's updates.
  void enter(Index step, const Id* ids, const Real* gradients);

  /// `gains` are those of every row of the rank's table number `table`.
  void judge(Index table, std::span<const double> gains, Judge& judge) const;

 private:
  struct Gain {
    double value = 0, tolerance = 0;
  };
  /// The root of Adagrad's sum.
  struct Root {
    double value = 0, tolerance = 0;
  };

  static bool is_small(const Model& model);
  void enter_table(Index step, Index table, const Id* ids, const Real* gradients);

  const Model& model_;
  const Split& split_;
  Probe probe_;
  std::vector<std::vector<Gain>> gains_;  // by table
  std::vector<std::vector<Root>> roots_;
};

}  // namespace tributary::train
