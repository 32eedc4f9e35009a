#include <algorithm>
#include <cmath>

#include <tributary/study/results.hpp>

namespace tributary::study {
namespace {

std::string cell(const Value& value) {
  if (const auto* number = std::get_if<double>(&value); number != nullptr && !std::isfinite(*number)) return "";
  auto text = spell(value);
  const bool is_text =
      std::holds_alternative<std::string>(value) || std::holds_alternative<std::vector<std::string>>(value);
  if (!is_text) return text;
  // A spreadsheet would run text that starts like a formula.
  const auto first = text.find_first_not_of(' ');
  if (first != std::string::npos && std::string_view("=+-@\t\r").find(text[first]) != std::string_view::npos) {
    text.insert(0, "'");
  }
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + "\"";
}

Value or_unset(const std::optional<double>& number) {
  return number ? Value(*number) : Value();
}

Parameters flatten(const CaseResult& result, std::size_t ranks) {
  Parameters row;
  row.set("id", result.planned.id);
  row.set("name", result.planned.name);
  row.set("workload", result.planned.workload->name);
  row.set("ranks", static_cast<std::int64_t>(ranks));
  row.set("status", name_of(result.status));
  row.set("reason", result.reason);
  const auto& seconds = result.seconds;
  row.set("seconds_min", seconds ? Value(seconds->min) : Value());
  row.set("seconds_median", seconds ? Value(seconds->median) : Value());
  row.set("seconds_p95", seconds ? Value(seconds->p95) : Value());
  row.set("seconds_max", seconds ? Value(seconds->max) : Value());
  row.set("samples", static_cast<std::int64_t>(seconds ? seconds->samples.size() : 0));
  row.set("fom", or_unset(result.fom));
  row.set("fom_unit", result.fom_unit);
  row.set("efficiency", or_unset(result.efficiency));
  row.set("limit", result.limit);
  row.set("check_error", result.check ? Value(result.check->error) : Value());
  row.set("check_tolerance", result.check ? Value(result.check->tolerance) : Value());
  row.set("correctness_only", result.correctness_only);
  for (const auto& [key, value] : result.planned.parameters) row.set("parameters." + key, value);
  for (const auto& [key, value] : result.results) {
    const auto column = "results." + key;
    if (const auto* parts = std::get_if<NamedNumbers>(&value)) {
      for (const auto& [part, number] : *parts) row.set(std::string(column).append(".").append(part), number);
    } else if (!std::holds_alternative<std::vector<double>>(value)) {
      row.set(column, value);
    }
  }
  return row;
}

}  // namespace

std::string to_csv(const RunResults& run) {
  std::vector<Parameters> rows(1);  // the first is the header, with every key that any row has
  for (const auto& result : run.cases) {
    rows.push_back(flatten(result, run.provenance.ranks.size()));
    for (const auto& entry : rows.back()) rows.front().set(entry.first, entry.first);
  }
  std::string text;
  for (const auto& row : rows) {
    for (const auto& column : rows.front()) text += cell(row.at(column.first)) + ",";
    if (!text.empty()) text.back() = '\n';
  }
  return text;
}

}  // namespace tributary::study
