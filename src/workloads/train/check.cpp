#include <tributary/workloads/train/check.hpp>

#include <bit>

#include <tributary/workloads/train/inspect.hpp>
#include <tributary/workloads/train/layer_reference.hpp>
#include <tributary/workloads/train/ledger.hpp>

namespace tributary::train {
namespace {

template <class Real>
class Replay {
 public:
  Replay(const comm::World& world, const Model& model, const Split& split, Trainer<Real>& trainer)
      : world_(world),
        model_(model),
        split_(split),
        trainer_(trainer),
        ledger_(model, split),
        reference_(world, model, split, judge_) {}

  study::Check run() {
    const auto timed = outcome();
    trainer_.restore(), trainer_.poison();
    for (Index step = 0; step < model_.steps; ++step) {
      trainer_.queue_step(step);
      trainer_.wait("tributary::train: the host checks a step next");
      take_snapshot();
      judge_step(step);
    }
    judge_tables();
    if (!judge_.worst().passed()) return judge_.worst();
    for (const auto& [what, digest] : outcome()) {
      if (digest == timed.at(what)) continue;
      return {1, 0,
              formatted("{}, whose bits after the timed steps are not those after steps taken one at a time", what)};
    }
    return judge_.worst();
  }

 private:
  std::map<std::string, std::uint64_t> outcome() const {
    const auto of = [&](const Buffer<Real>& buffer) {
      return digest_of(trainer_.stream(), buffer.data(), buffer.size());
    };
    const Random hash(0, for_probes);
    std::uint64_t losses = 0;
    for (const double loss : trainer_.layers.losses(trainer_.stream())) {
      losses = hash.bits(losses ^ std::bit_cast<std::uint64_t>(loss));
    }
    return {{"the losses", losses},
            {"the tables", of(trainer_.shard.rows()) + of(trainer_.shard.squares())},
            {"the layers", of(trainer_.layers.parameters) + of(trainer_.layers.squares)}};
  }

  void fetch(std::vector<Real>& to, const Buffer<Real>& from) const {
    to.resize(from.size());
    trainer_.stream().copy("tributary::train::snapshot", to.data(), from.data(), from.size());
  }

  void take_snapshot() {
    const auto& layers = trainer_.layers;
    found_.signals.resize(layers.signals.size()), found_.slopes.resize(layers.signals.size());
    for (std::size_t k = 0; k < layers.signals.size(); ++k) {
      fetch(found_.signals[k], layers.signals[k]), fetch(found_.slopes[k], layers.slopes[k]);
    }
    fetch(found_.gradient, layers.gradient), fetch(found_.parameters, layers.parameters);
    if (split_.ranks > 1) fetch(returned_, trainer_.exchange.gradients);
    trainer_.wait("tributary::train: the host reads a snapshot");
  }

  void judge_step(Index step) {
    const auto picks = picks_of(step);
    judge_sums(step, picks);
    for (const Index sample : picks) {
      if (is_own(sample)) reference_.judge_sample(step, found_, sample - split_.samples.first);
    }
    reference_.judge_loss(step, found_, trainer_.batches.labels(step), trainer_.layers.losses(trainer_.stream())[step]);
    reference_.judge_gradient(step, found_);
    reference_.judge_update(step, found_);
    if (split_.ranks > 1) judge_return(step);
    ledger_.enter(step, trainer_.batches.ids(step), (split_.ranks > 1 ? returned_ : found_.slopes.front()).data());
  }

  bool is_own(Index sample) const {
    return sample >= split_.samples.first && sample < split_.samples.first + split_.samples.count;
  }

  /// The samples that are followed through the lookup and every layer: all, if that is little work. Otherwise they are
  /// evenly spaced, others in each step, with the last and some of every rank's.
  std::vector<Index> picks_of(Index step) const {
    constexpr double affordable = 2e8, least = 4;
    const double work = model_.parameters() + 4.0 * model_.inputs() * model_.bag;
    const double count = std::max(affordable / (work * model_.steps), least);
    const Index spacing = std::min(static_cast<Index>(std::ceil(model_.batch / count)), split_.block);
    std::vector<Index> picks;
    const auto first = static_cast<Index>(Random(model_.seed, for_picks).bits(step) % spacing);
    for (Index sample = first; sample < model_.batch - 1; sample += spacing) picks.push_back(sample);
    picks.push_back(model_.batch - 1);
    return picks;
  }

  /// The layers' inputs, against the ledgers of the ranks that hold the rows.
  void judge_sums(Index step, const std::vector<Index>& picks) {
    const Index sights = ledger_.probe().sights(), each = model_.tables * sights;
    std::vector<double> sums(picks.size() * each), tolerances(sums.size());
    on_host_threads(std::ssize(picks), [&](Index i) {
      ledger_.add_bags(trainer_.batches.ids(step), picks[i], &sums[i * each], &tolerances[i * each]);
    });
    if (split_.pools_for_others()) world_.sum(sums), world_.sum(tolerances);
    std::vector<Probe::Sight> seen(sights);
    for (Index i = 0; i < std::ssize(picks); ++i) {
      for (Index table = 0; is_own(picks[i]) && table < model_.tables; ++table) {
        const Index bag = (picks[i] - split_.samples.first) * model_.tables + table;
        ledger_.probe().look(&found_.signals.front()[bag * model_.width], seen.data());
        for (Index j = 0, at = i * each + table * sights; j < sights; ++j, ++at) {
          judge_.compare(seen[j].value, sums[at], tolerances[at], [&] {
            return formatted("the sum of sample {}'s bag in table {} in step {}", picks[i], table, step);
          });
        }
      }
    }
  }

  /// Each table must get the very bits that the layers gave for it, in their places.
  void judge_return(Index step) {
    const Random hash(model_.seed, for_probes);
    const auto hashes_of = [&](const std::vector<Real>& values, Share samples, Share tables) {
      std::vector<double> sums(model_.tables);  // exact, as each term has 24 bits
      const Real* next = values.data();
      for (Index sample = samples.first; sample < samples.first + samples.count; ++sample) {
        for (Index table = tables.first; table < tables.first + tables.count; ++table) {
          std::uint64_t sum = 0;
          for (Index j = 0; j < model_.width; ++j) {
            sum += hash.bits(std::bit_cast<std::uint64_t>(double{*next++}) + sample * model_.width + j);
          }
          sums[table] += static_cast<double>(sum >> 40);
        }
      }
      return sums;
    };
    auto given = hashes_of(found_.slopes.front(), split_.samples, {0, model_.tables});
    world_.sum(given);
    const auto got = hashes_of(returned_, {0, model_.batch}, split_.tables);
    for (Index table = split_.tables.first; table < split_.tables.first + split_.tables.count; ++table) {
      judge_.compare(got[table] == given[table] ? 0 : 1, 0, 0,
                     [&] { return formatted("the gradients that came back to table {} in step {}", table, step); });
    }
  }

  void judge_tables() {
    const auto& stream = trainer_.stream();
    const auto& start = model_.start_rows;
    const Real* const rows = trainer_.shard.rows().data();
    if (ledger_.probe().is_whole()) {
      const Index size = split_.rows.count * model_.width;
      for (Index table = 0; table < split_.tables.count; ++table) {
        const auto found = download(stream, rows + table * size, size);
        const Index first = start.first_of(split_.tables.first + table, split_.rows.first);
        std::vector<double> gains(size);
        for (Index i = 0; i < size; ++i) gains[i] = double{found[i]} - start[first + i];
        ledger_.judge(table, gains, judge_);
      }
      return;
    }
    const Buffer<double> probe("tributary::train::probe", model_.width),
        gains("tributary::train::gains", split_.rows.count, Memory::pinned);
    upload(stream, probe.data(), ledger_.probe().signs());
    for (Index table = 0; table < split_.tables.count; ++table) {
      project_gains(stream, model_, split_, rows, table, probe.data(), gains.data());
      stream.wait("tributary::train: the host checks a table next");
      ledger_.judge(table, {gains.data(), static_cast<std::size_t>(gains.size())}, judge_);
    }
  }

  const comm::World& world_;
  const Model& model_;
  const Split& split_;
  Trainer<Real>& trainer_;
  Judge judge_;
  Ledger<Real> ledger_;
  LayerReference<Real> reference_;
  Snapshot<Real> found_;
  std::vector<Real> returned_;  // the gradients at the tables
};

}  // namespace

template <class Real>
study::Check check_training(const comm::World& world, const Model& model, const Split& split, Trainer<Real>& trainer) {
  return Replay<Real>(world, model, split, trainer).run();
}

template <class Real>
Footprint footprint_of_check(const Model& model, const Split& split) {
  const double returned = split.ranks > 1 ? 1.0 * split.ranks * split.block * split.tables.count * model.width : 0;
  return {(model.width + 1.0) * sizeof(double),
          Ledger<Real>::bytes(model, split) + LayerReference<Real>::bytes(model, split) + returned * sizeof(Real)};
}

template study::Check check_training(const comm::World&, const Model&, const Split&, Trainer<float>&);
template study::Check check_training(const comm::World&, const Model&, const Split&, Trainer<double>&);
template Footprint footprint_of_check<float>(const Model&, const Split&);
template Footprint footprint_of_check<double>(const Model&, const Split&);

}  // namespace tributary::train
