#pragma once

#include <cmath>
#include <optional>

namespace tributary::measure {

/// Turns the steps of a GPU's energy counter, taken under a steady load, into the power that the GPU sustains.
///
/// A GPU keeps to its power cap only on average. An H200 with a cap of 700 W first draws up to 830 W for most of a
/// second, and then swings between 520 and 790 W with a period of one second. So a load that is anywhere near the cap
/// is averaged over a whole second. A lighter one is steady, and a few steps of the counter are enough.
class PowerWindow {
 public:
  /// `cap_watts` is NaN if it is unknown.
  explicit PowerWindow(double cap_watts) : cap_watts_(cap_watts) {}

  /// Records that the counter moved to `joules` at this time. Returns the mean power once the window is long enough.
  std::optional<double> add(double seconds, double joules) {
    if (std::isnan(first_seconds_)) first_seconds_ = seconds, first_joules_ = joules;
    const double span = seconds - first_seconds_;
    if (span < light_seconds) return {};
    const double watts = (joules - first_joules_) / span;
    return watts < light_share_of_cap * cap_watts_ || span >= period_seconds ? std::optional(watts) : std::nullopt;
  }

 private:
  // NVML's counter moves every 0.1 s, and a step may be seen 25 ms late, so these lie between two steps.
  static constexpr double light_seconds = 0.35, period_seconds = 0.95;
  static constexpr double light_share_of_cap = 0.75;

  double cap_watts_, first_seconds_ = NAN, first_joules_ = NAN;
};

}  // namespace tributary::measure
