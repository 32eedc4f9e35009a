#include <miniapp/run/energy.hpp>

#include <chrono>
#include <cmath>
#include <future>
#include <numeric>
#include <thread>

#include <miniapp/measure/power_window.hpp>
#include <tributary/device/telemetry.hpp>

namespace tributary {
namespace {

// A reading may be 0.1 s old, which is at most 7% of such a turn.
constexpr double min_turn_seconds = 1.5;
// The start of a load, which is left out while the power rises.
constexpr double rising_seconds = 0.15;
// A counter that stands still for this long is of no use.
constexpr double max_counter_period_seconds = 0.5;
// About the least time for which a step is repeated.
constexpr double repeat_seconds = 0.65;
// A case is too short to be worth repeating if its samples took less than this in all, unless --repeat limited their
// number and each took at least `min_step_seconds`.
constexpr double min_sampled_seconds = 0.05, min_step_seconds = 1e-4;

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// The power under a load that has just started. It is timed between moments at which the counter moves.
double sustained_watts(device::Sensors& sensors) {
  const auto risen = std::chrono::steady_clock::now() + std::chrono::duration<double>(rising_seconds);
  measure::PowerWindow window(sensors.read_status().power_cap_watts);
  std::this_thread::sleep_until(risen);
  double last_joules = sensors.joules();
  for (double last_move = steady_seconds(); steady_seconds() - last_move < max_counter_period_seconds;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    const double joules = sensors.joules();
    if (!(joules > last_joules)) continue;
    last_joules = joules, last_move = steady_seconds();
    if (const auto watts = window.add(last_move, joules)) return *watts;
  }
  return device::not_reported;
}

/// Collective. If the step's untimed preparation takes longer than the step, the power says little about the step, and
/// none is returned.
double watts_while_repeating(const comm::World& world, device::Sensors& sensors, const measure::Step& step) {
  auto watts = std::async(std::launch::async, [&] { return sustained_watts(sensors); });
  const double start = steady_seconds();
  double in_steps = 0;
  while (world.any(watts.wait_for(std::chrono::seconds(0)) != std::future_status::ready)) {
    if (step.prepare) step.prepare();
    in_steps += measure::time_once(step).finished;
  }
  return 2 * in_steps < steady_seconds() - start ? device::not_reported : watts.get();
}

}  // namespace

void EnergyMeter::watch(const std::function<void()>& turn) {
  auto* const sensors = device::telemetry().sensors.get();
  if (sensors == nullptr || has_short_turns_) return turn();
  const double joules = sensors->joules(), start = steady_seconds();
  turn();
  const double seconds = steady_seconds() - start;
  has_short_turns_ = seconds < min_turn_seconds;
  if (!has_short_turns_) seconds_ += seconds, joules_ += sensors->joules() - joules;
}

void EnergyMeter::report(const comm::World& world, const measure::Step& step, bool is_quick,
                         study::CaseResult& result) const {
  auto* const sensors = device::telemetry().sensors.get();
  if (!result.seconds || world.any(sensors == nullptr || std::isnan(sensors->joules()))) return;
  const auto& samples = result.seconds->samples;
  const bool needs_repeats = world.any(seconds_ == 0);
  const double sampled = std::accumulate(samples.begin(), samples.end(), 0.0);
  const bool was_limited =
      result.planned.parameters.optional_count("repeat") && result.seconds->median >= min_step_seconds;
  const bool is_too_short = is_quick ? sampled < repeat_seconds : sampled < min_sampled_seconds && !was_limited;
  if (needs_repeats && is_too_short) return;
  const double watts = world.sum(needs_repeats ? watts_while_repeating(world, *sensors, step) : joules_ / seconds_);
  if (!(watts > 0)) return;
  result.results.set("watts", watts);
  result.results.set("joules", watts * result.seconds->median);
  if (result.fom) result.results.set("fom_per_watt", *result.fom / watts);
}

}  // namespace tributary
