#include <tributary/measure/timing.hpp>

#include <chrono>

#include <tributary/comm/records.hpp>
#include <tributary/device/activity.hpp>

namespace tributary::measure {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t least_samples = 3, most_samples = 1000;
constexpr double low_noise = 0.01;
// A few short samples can agree by chance, or all fall before the clocks have risen.
constexpr double least_share_of_budget = 0.05;
// Enough to show the pattern of a long step, in a file that a browser still loads.
constexpr std::size_t most_spans = 4096;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double over_ranks(const comm::World& world, double seconds, RankRule rule) {
  if (rule == RankRule::slowest) return world.max(seconds);
  if (rule == RankRule::fastest) return world.min(seconds);
  return world.sum(rule == RankRule::mean ? seconds / world.size() : world.is_root() ? seconds : 0);
}

bool has_enough(const std::vector<double>& samples, double spent, const Sampling& sampling) {
  if (sampling.repeat) return std::ssize(samples) >= *sampling.repeat;
  if (samples.size() < least_samples) return false;
  if (samples.size() >= most_samples || spent >= sampling.budget) return true;
  return spent >= least_share_of_budget * sampling.budget && study::summarise(samples).noise < low_noise;
}

}  // namespace

Timing time_step(const comm::World& world, const Step& step, const Sampling& sampling) {
  const auto run = [&](const char* region_name) {
    if (step.prepare) step.prepare();
    world.barrier();
    const device::Region region(region_name);
    const auto start = Clock::now();
    step.enqueue();
    const double enqueued = seconds_since(start);
    step.finish();
    return std::pair(enqueued, seconds_since(start));
  };
  for (Index i = 0; i < sampling.warmup; ++i) run("tributary::warmup");
  std::vector<double> samples, enqueue_samples;
  const auto operations = static_cast<double>(sampling.operations);
  const auto start = Clock::now();
  do {
    const auto [enqueued, finished] = run("tributary::sample");
    enqueue_samples.push_back(over_ranks(world, enqueued, sampling.rule) / operations);
    samples.push_back(over_ranks(world, finished, sampling.rule) / operations);
  } while (!world.any(has_enough(samples, seconds_since(start), sampling)));
  return {study::summarise(std::move(samples)), study::summarise(std::move(enqueue_samples)).median};
}

Traced trace_step(const comm::World& world, const Step& step) {
  device::Recorder recorder(most_spans);
  if (step.prepare) step.prepare();
  world.barrier();
  recorder.start();
  step.enqueue();
  step.finish();
  auto own = recorder.finish();
  for (auto& span : own) span.rank = world.rank();
  Traced traced{{}, world.any(recorder.dropped() > 0)};
  for (const auto& spans : gather_records(world, own))
    traced.spans.insert(traced.spans.end(), spans.begin(), spans.end());
  return traced;
}

}  // namespace tributary::measure
