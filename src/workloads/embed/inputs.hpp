#pragma once

#include <optional>
#include <span>
#include <vector>

#include <tributary/device/random.hpp>
#include <tributary/io/data_file.hpp>
#include <tributary/workloads/embed/options.hpp>

namespace tributary::embed {

/// The table, ids and layer of a case, from files or from the seed, as the host sees them.
template <class Real>
class Inputs {
 public:
  /// Collective. Opens the files, refuses any id that the table lacks, and writes the sizes back to the parameters.
  Inputs(const Context& context, const Options& asked);

  /// Collective. Reads or generates `weights` and `bias`.
  void load_layer();

  /// The positions of a batch's ids among all. Only the last of a file's batches can be short.
  Share batch(Index k) const { return {k * batch_ids, std::min(batch_ids, total_ids - k * batch_ids)}; }
  /// The part of a batch whose output `rank` computes, counted from the batch's start.
  Share part_of(Index k, int rank) const { return share_of(batch(k).count, world_.size(), rank); }

  Index id_at(Index position) const;

  /// Compares the outputs for the ids from `position` with a random projection of the right ones.
  study::Check check(Index position, std::span<const Real> outputs);

  const Options& options;
  Index vocab, width, hidden, batches, batch_ids = 0, total_ids = 0;
  std::optional<io::DataFile> table_file;
  Random table_draws;
  std::vector<Real> weights, bias;

 private:
  /// A row's share of the projected output, and a bound on its size.
  struct Projection {
    double value = 0, size = 0;
  };

  void open_files(const Context& context);
  void prepare_check();
  Projection project(const Real* row) const;

  const comm::World& world_;
  std::optional<io::DataFile> weights_file_;
  std::vector<Index> file_ids_;
  Random id_draws_;
  std::vector<double> probe_, folded_, folded_size_;
  Projection projected_bias_;
  std::vector<Projection> projected_file_;
};

}  // namespace tributary::embed
