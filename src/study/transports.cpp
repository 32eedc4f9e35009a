#include <tributary/study/transports.hpp>

#include <algorithm>

#include <tributary/io/format.hpp>

namespace tributary::study {
namespace {

/// Sizes as the flags take them.
std::string size_name(std::int64_t bytes) {
  std::size_t power = 0;
  for (; bytes % 1024 == 0 && power < 3; ++power) bytes /= 1024;
  return formatted("{} {}", bytes, std::vector{"B", "KiB", "MiB", "GiB"}[power]);
}

std::string title_of(const PlannedCase& planned) {
  auto title = planned.name;
  for (const auto& key : planned.swept) {
    if (key != "comm" && key != "bytes" && key != "count") {
      title += formatted("/{}={}", key, spell(planned.parameters.at(key)));
    }
  }
  return title;
}

std::string number_cell(const CaseResult& result, const char* key) {
  const auto number = result.results.number(key);
  return number ? with_unit(*number, Unit::plain) : "";
}

struct Lead {
  std::string winner;  ///< empty where the best two are within the noise
  std::string runner_up;
  double ratio = 1;
};

std::optional<Lead> lead_among(const std::map<std::string, const CaseResult*>& row) {
  std::vector<std::pair<const Seconds*, std::string>> timed;
  for (const auto& [transport, result] : row) {
    if (!result->results.has("busbw_gb_s")) continue;  // one rank communicates nothing
    if (result->seconds && result->status != Status::failed && !result->correctness_only) {
      timed.emplace_back(&*result->seconds, transport);
    }
  }
  if (timed.size() < 2) return std::nullopt;
  std::sort(timed.begin(), timed.end(), [](auto& a, auto& b) { return a.first->median < b.first->median; });
  const double ratio = timed[1].first->median / timed[0].first->median;
  return Lead{within_noise(ratio, *timed[0].first, *timed[1].first) ? "" : timed[0].second, timed[1].second, ratio};
}

}  // namespace

bool TransportComparison::takes(const CaseResult& result) {
  return result.planned.workload->range_key == "bytes" && !result.planned.parameters.flag("overlap");
}

std::vector<TransportComparison> TransportComparison::among(const std::vector<CaseResult>& cases) {
  std::vector<TransportComparison> all;
  for (const auto& result : cases) {
    if (!takes(result) || result.status == Status::skipped) continue;
    const auto title = title_of(result.planned);
    auto group = std::find_if(all.begin(), all.end(), [&](const auto& other) { return other.title_ == title; });
    if (group == all.end()) group = all.emplace(all.end());
    group->title_ = title;
    const auto& transport = result.planned.parameters.text("comm");
    if (std::count(group->transports_.begin(), group->transports_.end(), transport) == 0) {
      group->transports_.push_back(transport);
    }
    group->by_size_[result.planned.parameters.count("bytes")][transport] = &result;
  }
  return all;
}

std::string TransportComparison::table() const {
  std::vector<std::vector<std::string>> rows{{"size"}};
  for (const auto& transport : transports_) {
    rows[0].insert(rows[0].end(), {"  " + transport + " time", "algbw", "busbw", "wrong"});
  }
  rows[0].insert(rows[0].end(), {"  fastest", "verdict"});
  for (const auto& [bytes, results] : by_size_) {
    auto& row = rows.emplace_back(1, size_name(bytes));
    auto verdict = Status::passed;
    for (const auto& transport : transports_) {
      row.resize(row.size() + 4);
      if (!results.contains(transport)) continue;
      const auto& result = *results.at(transport);
      if (verdict != Status::failed && result.status != Status::passed) verdict = result.status;
      const auto cells = row.end() - 4;
      cells[3] = spell(result.results.at("wrong"));
      if (result.status == Status::failed || !result.seconds) continue;
      cells[0] = with_unit(result.seconds->median, Unit::seconds);
      cells[1] = number_cell(result, "algbw_gb_s");
      cells[2] = number_cell(result, "busbw_gb_s");
    }
    const auto lead = lead_among(results);
    row.push_back(!lead ? "" : lead->winner.empty() ? "tie" : lead->winner);
    row.emplace_back(verdict == Status::failed ? "FAILED" : name_of(verdict));
  }
  const auto& any = *by_size_.begin()->second.begin()->second;
  return formatted("  {}: {} {}, bandwidths in GB/s; time is {}\n{}", title_,
                   spell(any.planned.parameters.at("datatype")), spell(any.planned.parameters.at("op")),
                   spell(any.results.at("timing_rule")), aligned(rows));
}

std::vector<std::string> TransportComparison::findings() const {
  std::vector<std::string> changes;
  std::string leader, last;
  for (const auto& [bytes, results] : by_size_) {
    const auto lead = lead_among(results);
    if (!lead) continue;
    last = lead->winner.empty() ? formatted("at {} the best two are within the noise", size_name(bytes))
                                : formatted("at {}, {} is {:.2f}x as fast as {}", size_name(bytes), lead->winner,
                                            lead->ratio, lead->runner_up);
    if (lead->winner.empty() || lead->winner == leader) continue;
    changes.push_back(
        formatted("{} {} from {}", lead->winner, leader.empty() ? "leads" : "takes over", size_name(bytes)));
    leader = lead->winner;
  }
  if (last.empty()) return {};
  if (by_size_.size() == 1) return {formatted("{}: {}", title_, last)};
  if (changes.empty()) return {title_ + ": the best two transports are within the noise at every size"};
  return {formatted("{}: {}{}; {}", title_, joined(changes, ", "),
                    changes.size() == 1 ? ", and the winner never changes" : "", last)};
}

}  // namespace tributary::study
