#include <algorithm>

#include <tributary/io/format.hpp>
#include <tributary/study/results.hpp>

namespace tributary::study {
namespace {

/// One side of a comparison.
struct Entrant {
  const PlannedCase* planned;
  std::string value;
  double fom;
  const Seconds* seconds;
};

/// Cases that solve one problem and differ only in `option`.
struct Contest {
  const Option* option;
  std::vector<Entrant> entrants;
};

std::string title_of(const Contest& contest) {
  const auto& planned = *contest.entrants.front().planned;
  auto title = planned.name;
  for (const auto& key : planned.swept) {
    if (key != contest.option->key) title += formatted("/{}={}", key, spell(planned.parameters.at(key)));
  }
  return title;
}

std::string caveat(const Entrant& a, const Entrant& b) {
  if (a.seconds->samples.size() < 2 || b.seconds->samples.size() < 2) return " (one sample, so the noise is unknown)";
  return within_noise(a.fom / b.fom, *a.seconds, *b.seconds) ? " (within the noise)" : "";
}

std::string gains(const std::string& key, const std::vector<Entrant>& entrants) {
  const auto singular = key.substr(0, key.size() - 1);
  std::vector<std::string> parts;
  const auto& base = entrants.front();
  for (auto other = entrants.begin() + 1; other != entrants.end(); ++other) {
    parts.push_back(formatted("{}: {:.2f}x over {}{}", counted(other->planned->parameters.count(key), singular),
                              other->fom / base.fom, base.value, caveat(base, *other)));
  }
  return joined(parts, "; ");
}

std::string ranking(const Option& option, std::vector<Entrant> entrants) {
  std::stable_sort(entrants.begin(), entrants.end(), [](const auto& a, const auto& b) { return a.fom > b.fom; });
  const auto& best = entrants.front();
  const bool is_priced = option.contrast == Contrast::cost_of_waits && best.value == option.choices[0];
  auto text = formatted("--{} {} is fastest", option.key, best.value);
  for (auto other = entrants.begin() + 1; other != entrants.end(); ++other) {
    const double ratio = best.fom / other->fom;
    const auto remark = caveat(best, *other);
    // Against the choice that waits least, a wait has a price in time, which says more than a ratio does.
    const auto price = with_unit(other->seconds->median - best.seconds->median, Unit::seconds);
    text += formatted("; {} takes {:.2f}x as long{}", other->value, ratio,
                      is_priced && remark.empty() ? formatted(" (its waits cost {})", price) : remark);
  }
  return text;
}

std::vector<Contest> contests_among(const std::vector<CaseResult>& cases) {
  std::vector<Contest> contests;
  std::map<std::string, std::size_t> index;
  for (const auto& result : cases) {
    if (!result.fom || !result.seconds || result.correctness_only) continue;
    const auto& planned = result.planned;
    const auto problem = signature(planned, Role::problem);
    for (const auto& option : planned.workload->options) {
      if (option.role != Role::variant || !interpreter_of(planned).competes(planned, option.key)) continue;
      const auto rest = option.key + problem + signature(planned, Role::variant, option.key);
      const auto [entry, is_new] = index.try_emplace(rest, contests.size());
      if (is_new) contests.push_back({&option, {}});
      auto& entrants = contests[entry->second].entrants;
      const auto value = spell(planned.parameters.at(option.key));
      if (std::none_of(entrants.begin(), entrants.end(), [&](const auto& other) { return other.value == value; })) {
        entrants.push_back({&planned, value, *result.fom, &*result.seconds});
      }
    }
  }
  std::erase_if(contests, [](const auto& contest) { return contest.entrants.size() < 2; });
  return contests;
}

}  // namespace

std::vector<std::string> find_findings(const std::vector<CaseResult>& cases) {
  std::vector<std::string> findings;
  for (const auto& contest : contests_among(cases)) {
    findings.push_back(formatted("{}: {}", title_of(contest),
                                 contest.option->contrast == Contrast::gain
                                     ? gains(contest.option->key, contest.entrants)
                                     : ranking(*contest.option, contest.entrants)));
  }
  for (const auto& result : cases) {
    if (result.status == Status::failed || result.correctness_only) continue;
    for (const auto& finding : result.findings) findings.push_back(formatted("{}: {}", result.planned.id, finding));
  }
  for (const auto& own : by_workload(cases)) {
    for (auto& finding : interpreter_of(own.front()->planned).findings(own)) findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace tributary::study
