#pragma once

#include <miniapp/measure/timing.hpp>

namespace tributary {

/// Measures the power that a case draws, where every rank's device has an energy counter.
///
/// The counter moves only about ten times a second, and the cases of a run take turns that are far shorter than that.
/// So it is read around the timed samples only if they ran for seconds without a break. Otherwise the step is repeated
/// afterwards, untimed, for as long as measure::PowerWindow needs.
class EnergyMeter {
 public:
  /// Runs one turn of timed samples.
  void watch(const std::function<void()>& turn);

  /// Collective. Sets the results `watts`, `joules` and `fom_per_watt`, unless the case is too short. A run that
  /// `is_quick`, as under --no-limits, repeats the step only if its samples took about as long as that would.
  void report(const comm::World& world, const measure::Step& step, bool is_quick, study::CaseResult& result) const;

 private:
  double joules_ = 0, seconds_ = 0;  // of the turns that were long enough
  // A reading takes milliseconds, in which the device rests. So there are no more of them after a short turn.
  bool has_short_turns_ = false;
};

}  // namespace tributary
