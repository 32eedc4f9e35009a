#include <tributary/study/expectations.hpp>

#include <algorithm>
#include <cmath>

#include <tributary/io/format.hpp>
#include <tributary/io/input_error.hpp>

namespace tributary::study {
namespace {

/// Why `good` is no yardstick for `result`; empty if it is one. An option that the baseline's release lacked counts as
/// having had its default.
std::string mismatch(const CaseResult& result, const Baseline::Case* good) {
  if (good == nullptr) return "the baseline has no timed case with this id";
  for (const auto& option : result.planned.workload->options) {
    if (option.role != Role::problem || option.kind == Kind::output || !option.advice.empty()) continue;
    const auto then =
        good->parameters.has(option.key) ? good->parameters.at(option.key) : default_setting(option)[0].value;
    const auto before = spell(then), now = spell(result.planned.parameters.at(option.key));
    if (before != now && !now.empty()) return formatted("the baseline has --{} {}, not {}", option.key, before, now);
  }
  const auto before = spell(good->parameters.at("bytes")), now = spell(result.planned.parameters.at("bytes"));
  return before == now ? "" : formatted("the baseline has {} bytes, not {}", before, now);
}

}  // namespace

void hold_to_expectations(CaseResult& result) {
  const auto& parameters = result.planned.parameters;
  auto& missed = result.missed;
  if (result.status == Status::skipped && parameters.flag("require")) {
    missed.push_back("it is required, but was skipped: " + result.reason);
  }
  if (!result.seconds || result.status == Status::failed) return;
  if (const auto least = parameters.number("min-fom"); least && !(result.fom >= least)) {
    missed.push_back(formatted("the figure of merit is {}; --min-fom is {:g}",
                               result.fom ? formatted("{:g} {}", *result.fom, result.fom_unit) : "missing", *least));
  }
  if (const auto least = parameters.number("min-efficiency"); least && !(result.efficiency >= least)) {
    missed.push_back(formatted("the efficiency is {}; --min-efficiency is {:g}",
                               result.efficiency
                                   ? formatted("{:.4g}", *result.efficiency)
                                   : "missing, as it is for data in the cache, a shared device or a collective",
                               *least));
  }
  if (const auto most = parameters.number("max-seconds"); most && result.seconds->median > *most) {
    missed.push_back(formatted("the median time is {:g} s; --max-seconds is {:g}", result.seconds->median, *most));
  }
}

void hold_to_baseline(CaseResult& result, const Baseline& baseline, double tolerance) {
  const auto* good = baseline.find(result.planned.id);
  if (result.status == Status::skipped && good != nullptr)
    result.missed.emplace_back("it was skipped, but ran in the baseline");
  if (!result.seconds || result.status == Status::failed || result.correctness_only) return;
  if (const auto why = mismatch(result, good); !why.empty()) {
    (result.planned.parameters.flag("require") ? result.missed : result.notes).push_back("not compared: " + why);
    return;
  }
  const double share =
      result.fom && good->fom ? *result.fom / *good->fom : good->seconds.median / result.seconds->median;
  const double least_if_quiet = (1 - tolerance) / (1 + result.luck);
  const double least = least_if_quiet / (1 + 3 * std::hypot(result.seconds->noise, good->seconds.noise));
  if (share >= least_if_quiet) return;
  if (share >= least) {
    result.notes.push_back(
        formatted("it runs at {} of the baseline's speed, but the times are too noisy to call that a miss",
                  with_unit(share, Unit::percent)));
    return;
  }
  result.missed.push_back(formatted("it runs at {} of the baseline's speed; the tolerance and the noise allow {}",
                                    with_unit(share, Unit::percent), with_unit(least, Unit::percent)));
}

void require_comparable(const Baseline& baseline, const std::vector<PlannedCase>& cases, int ranks) {
  if (std::ssize(baseline.ranks) != ranks) {
    throw InputError(formatted("--baseline: \"{}\" is a run of {}, but this one has {}", baseline.path,
                               counted(std::ssize(baseline.ranks), "rank"), ranks));
  }
  if (std::any_of(cases.begin(), cases.end(), [&](const auto& planned) { return baseline.find(planned.id); })) return;
  throw InputError(
      formatted("--baseline: \"{}\" has none of this run's cases, such as \"{}\"", baseline.path, cases.front().id));
}

}  // namespace tributary::study
