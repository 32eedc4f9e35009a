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
// The share of the repetitions' time that may go into preparing them.
constexpr double max_preparation_share = 0.03;
// About the least time for which a step is repeated.
constexpr double repeat_seconds = 0.65;
// A case is too short to be worth repeating if its samples took less than these, in all and each.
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

/// Collective. The step's untimed preparation draws another power than the step, and may take longer. Since nothing
/// checks these repetitions, most of them go without it. It still runs now and then, so that training starts afresh.
double watts_while_repeating(const comm::World& world, device::Sensors& sensors, const measure::Step& step) {
  double next_preparation = 0;
  const auto prepare = [&] {
    const double start = steady_seconds();
    if (step.prepare) step.prepare();
    next_preparation = start + (steady_seconds() - start) / max_preparation_share;
  };
  prepare();
  auto watts = std::async(std::launch::async, [&] { return sustained_watts(sensors); });
  while (world.any(watts.wait_for(std::chrono::seconds(0)) != std::future_status::ready)) {
    if (!world.any(steady_seconds() < next_preparation)) prepare();
    measure::time_once(step);
  }
  return watts.get();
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
  const bool is_too_short =
      is_quick ? sampled < repeat_seconds : sampled < min_sampled_seconds && result.seconds->median < min_step_seconds;
  if (needs_repeats && is_too_short) return;
  const double watts = world.sum(needs_repeats ? watts_while_repeating(world, *sensors, step) : joules_ / seconds_);
  if (!(watts > 0)) return;
  result.results.set("watts", watts);
  result.results.set("joules", watts * result.seconds->median);
  if (result.fom) result.results.set("fom_per_watt", *result.fom / watts);
}

}  // namespace tributary
