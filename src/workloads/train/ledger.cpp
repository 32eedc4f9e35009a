#include <tributary/workloads/train/ledger.hpp>

#include <numeric>
#include <utility>

#include <tributary/device/runtime.hpp>
#include <tributary/workloads/train/inspect.hpp>

namespace tributary::train {

template <class Real>
bool Ledger<Real>::is_small(const Model& model) {
  return 1.0 * model.inputs() * model.vocab <= 2e6 &&
         1.0 * model.inputs() * model.bag * model.batch * model.steps <= 5e7;
}

template <class Real>
Ledger<Real>::Ledger(const Model& model, const Split& split)
    : model_(model),
      split_(split),
      probe_(model.width, is_small(model), model.seed),
      gains_(split.tables.count),
      roots_(split.tables.count) {
  on_host_threads(split.tables.count, [&](Index table) {
    gains_[table].resize(split.rows.count * probe_.sights());
    roots_[table].resize(model.is_adagrad ? split.rows.count : 0);
  });
}

template <class Real>
double Ledger<Real>::bytes(const Model& model, const Split& split) {
  const double sights = is_small(model) ? model.width : 1, tables = split.tables.count, rows = split.rows.count;
  const double of_thread = 4 * (rows + 1.0 * model.batch * model.bag) + model.batch * sights * sizeof(Probe::Sight);
  return tables * rows * (sights * sizeof(Gain) + (model.is_adagrad ? sizeof(Root) : 0)) +
         std::min<double>(tables, device::host_threads()) * of_thread + rows * sights * 2 * sizeof(double);
}

template <class Real>
void Ledger<Real>::add_bags(const Id* ids, Index sample, double* sums, double* tolerances) const {
  const Index sights = probe_.sights();
  const auto& start = model_.start_rows;
  std::vector<float> first(model_.width);
  std::vector<Probe::Sight> seen(sights);
  for (Index own = 0, table = split_.tables.first; own < split_.tables.count; ++own, ++table) {
    for (const Id id : std::span(ids + (own * model_.batch + sample) * model_.bag, model_.bag)) {
      const Index row = id - split_.rows.first;
      if (row < 0 || row >= split_.rows.count) continue;
      for (Index j = 0; j < model_.width; ++j) first[j] = start[start.first_of(table, id) + j];
      probe_.look(first.data(), seen.data());
      for (Index j = 0; j < sights; ++j) {
        const Gain& gain = gains_[own][row * sights + j];
        // A gain's tolerance has at least 8 epsilons of the size of each of its terms, and so bounds its own.
        const double size = seen[j].size + gain.tolerance / (8 * epsilon_of<Real>);
        sums[table * sights + j] += seen[j].value + gain.value;
        tolerances[table * sights + j] += gain.tolerance + rounding_of<Real>(model_.bag, size);
      }
    }
  }
}

template <class Real>
void Ledger<Real>::enter(Index step, const Id* ids, const Real* gradients) {
  on_host_threads(split_.tables.count, [&](Index table) {
    enter_table(step, table, ids + table * model_.batch * model_.bag, gradients + table * model_.width);
  });
}

template <class Real>
void Ledger<Real>::enter_table(Index step, Index table, const Id* ids, const Real* gradients) {
  constexpr double epsilon = epsilon_of<Real>;
  const Index sights = probe_.sights(), width = model_.width, stride = split_.tables.count * width;
  std::vector<Probe::Sight> seen(model_.batch * sights), sum(sights);
  for (Index sample = 0; sample < model_.batch; ++sample)
    probe_.look(gradients + sample * stride, &seen[sample * sights]);

  // Each row's uses form a list, from the last to the first.
  constexpr std::int32_t none = -1;
  std::vector<std::int32_t> last(split_.rows.count, none), earlier(model_.batch * model_.bag);
  for (std::int32_t use = 0; use < std::ssize(earlier); ++use) {
    const Index row = ids[use] - split_.rows.first;
    if (row >= 0 && row < split_.rows.count) earlier[use] = std::exchange(last[row], use);
  }

  // Storing a row rounds its start again, and all that it has gained: each gain pays now for the steps to come.
  const double storing = epsilon * model_.start_rows.bound * (probe_.is_whole() ? 1 : std::sqrt(width));
  const double to_come = (probe_.is_whole() ? 0.5 : 2.5) * epsilon * (model_.steps - step);
  const auto bag = static_cast<std::int32_t>(model_.bag);
  std::vector<double> whole(width);
  for (Index row = 0; row < split_.rows.count; ++row) {
    if (last[row] == none) continue;
    double uses = 0;
    std::fill(sum.begin(), sum.end(), Probe::Sight{});
    for (auto use = last[row]; use != none; use = earlier[use], ++uses) {
      const auto* const term = &seen[use / bag * sights];
      for (Index j = 0; j < sights; ++j) sum[j].value += term[j].value, sum[j].size += term[j].size;
    }
    double rate = model_.rate, doubt = 0;  // the share by which the rate may be off
    if (model_.is_adagrad) {
      double size = 0;
      for (const auto& sight : sum) size += sight.size * sight.size;
      double squares = size;
      if (uses > 1) {
        std::fill(whole.begin(), whole.end(), 0);
        for (auto use = last[row]; use != none; use = earlier[use]) {
          for (Index j = 0; j < width; ++j) whole[j] += gradients[use / bag * stride + j];
        }
        squares = std::inner_product(whole.begin(), whole.end(), whole.begin(), 0.0);
      }
      Root& root = roots_[table][row];
      root.value = std::sqrt(root.value * root.value + squares / width);
      root.tolerance += rounding_of<Real>(uses + width, std::sqrt(size / width)) + epsilon * root.value;
      rate /= root.value + Model::epsilon;
      doubt = root.tolerance / (std::max(root.value - root.tolerance, 0.0) + Model::epsilon);
    }
    for (Index j = 0; j < sights; ++j) {
      Gain& gain = gains_[table][row * sights + j];
      gain.value -= rate * sum[j].value;
      gain.tolerance += storing + rate * (rounding_of<Real>(uses, sum[j].size) * (1 + doubt) +
                                          std::abs(sum[j].value) * doubt + to_come * sum[j].size);
    }
  }
}

template <class Real>
void Ledger<Real>::judge(Index table, std::span<const double> gains, Judge& judge) const {
  for (Index i = 0; i < std::ssize(gains); ++i) {
    judge.compare(gains[i], gains_[table][i].value, gains_[table][i].tolerance, [&] {
      return formatted("the updates to row {} of table {}", split_.rows.first + i / probe_.sights(),
                       split_.tables.first + table);
    });
  }
}

template class Ledger<float>;
template class Ledger<double>;

}  // namespace tributary::train
