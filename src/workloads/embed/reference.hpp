#pragma once

#include <span>
#include <vector>

#include <tributary/workloads/embed/inputs.hpp>

namespace tributary::embed {

/// The right outputs, as their projections on a random vector: the layer is folded into that vector, so that no
/// output is ever formed.
template <class Real>
class Reference {
 public:
  /// For a rank that will check `lookups` outputs. Reads the table's file again, if there is one.
  Reference(const Inputs<Real>& inputs, Index lookups);
  static double bytes(const Inputs<Real>& inputs, Index lookups);

  const std::vector<double>& probe() const { return probe_; }

  /// Compares the projected outputs for the ids from `position`.
  study::Check check(Index position, std::span<const double> projected) const;

 private:
  /// A projected output, and a bound on its size.
  struct Projection {
    double value = 0, size = 0;
  };

  /// Whether every row of the table is projected beforehand.
  static bool is_tabulated(const Inputs<Real>& inputs, Index lookups) {
    return inputs.table_file || lookups > inputs.vocab;
  }
  Projection project(const Real* row) const;
  Projection project_generated(Index id, std::vector<Real>& row) const;

  const Inputs<Real>& inputs_;
  std::vector<double> probe_, folded_, folded_size_;
  Projection bias_;
  std::vector<Projection> table_;
};

/// Queues `projected[i]` = row i of `outputs` times `probe`, on the device. `projected` may be in pinned memory.
template <class Real>
void project_outputs(const Stream& stream, const Real* outputs, Index count, const Buffer<double>& probe,
                     double* projected);

}  // namespace tributary::embed
