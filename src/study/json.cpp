#include <nlohmann/json.hpp>
#include <type_traits>

#include <tributary/study/results.hpp>
#include <tributary/study/trace.hpp>

namespace tributary::study {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json number_or_null(const std::optional<double>& number) {
  return number ? Json(*number) : Json();
}

/// File names and labels need not be UTF-8, and must not stop the results from being written.
std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json encode(const Parameters& parameters) {
  auto object = Json::object();
  for (const auto& entry : parameters) {
    auto& member = object[entry.first];
    std::visit(
        [&]<class T>(const T& held) {
          if constexpr (std::is_same_v<T, NamedNumbers>) {
            for (const auto& [name, number] : held) member[name] = number;
          } else if constexpr (!std::is_same_v<T, std::monostate>) {
            member = held;
          }
        },
        entry.second);
  }
  return object;
}

Json encode(const Provenance& from) {
  auto ranks = Json::array();
  for (const auto& rank : from.ranks) {
    ranks.push_back(
        {{"rank", rank.rank}, {"host", rank.host}, {"device", rank.device}, {"uuid", rank.uuid}, {"cpus", rank.cpus}});
  }
  return {{"version", from.version},
          {"commit", from.commit},
          {"command", from.command},
          {"started", from.started},
          {"compiler", from.compiler},
          {"kokkos", {{"version", from.kokkos_version}, {"backend", from.backend}}},
          {"mpi", {{"library", from.mpi_library}, {"gpu_aware", from.gpu_aware}}},
          {"nccl", text_or_null(from.nccl)},
          {"ranks", ranks},
          {"shared_device", from.shared_device},
          {"warnings", from.warnings},
          {"environment", from.environment}};
}

Json encode(const CaseResult& result) {
  Json check = {{"error", nullptr}, {"tolerance", nullptr}};
  if (result.check) check = {{"error", result.check->error}, {"tolerance", result.check->tolerance}};
  Json seconds = {
      {"min", nullptr}, {"median", nullptr}, {"p95", nullptr}, {"max", nullptr}, {"samples", Json::array()}};
  if (const auto& from = result.seconds) {
    seconds = {{"min", from->min},
               {"median", from->median},
               {"p95", from->p95},
               {"max", from->max},
               {"samples", from->samples}};
  }
  const auto& work = result.work;
  return {{"id", result.planned.id},
          {"name", result.planned.name},
          {"workload", result.planned.workload->name},
          {"parameters", encode(result.planned.parameters)},
          {"swept", result.planned.swept},
          {"status", name_of(result.status)},
          {"reason", text_or_null(result.reason)},
          {"check", check},
          {"seconds", seconds},
          {"fom", {{"value", number_or_null(result.fom)}, {"unit", text_or_null(result.fom_unit)}}},
          {"efficiency", number_or_null(result.efficiency)},
          {"limit", text_or_null(result.limit)},
          {"work", {{"bytes", work.bytes}, {"flops", work.flops}, {"link_bytes", work.link_bytes}}},
          {"correctness_only", result.correctness_only},
          {"notes", result.notes},
          {"results", encode(result.results)}};
}

}  // namespace

std::string to_json(const RunResults& run) {
  auto cases = Json::array();
  for (const auto& result : run.cases) cases.push_back(encode(result));
  return dump({{"format", "tributary-results"},
               {"version", format_version},
               {"complete", run.complete},
               {"provenance", encode(run.provenance)},
               {"limits", encode(run.limits)},
               {"findings", run.findings},
               {"cases", std::move(cases)}},
              1);
}

std::string to_json(const std::vector<CaseTrace>& traces) {
  auto events = Json::array();
  std::map<std::pair<int, std::string>, int> threads;
  const auto label = [&](const char* what, int rank, int thread, const std::string& name) {
    events.push_back({{"name", what}, {"ph", "M"}, {"pid", rank}, {"tid", thread}, {"args", {{"name", name}}}});
  };
  const auto thread_of = [&](int rank, const std::string& lane) {
    // Perfetto merges lanes that have one number, even in different processes.
    const auto [entry, is_new] = threads.try_emplace({rank, lane}, threads.size() + 1);
    if (is_new) {
      label("process_name", rank, entry->second, "rank " + std::to_string(rank));
      label("thread_name", rank, entry->second, lane);
    }
    return entry->second;
  };
  double origin = 0;
  for (const auto& trace : traces) {
    const auto add = [&](const Span& span, const char* category) {
      const int thread = thread_of(span.rank, span.lane);
      events.push_back({{"name", span.name},
                        {"cat", category},
                        {"ph", "X"},
                        {"pid", span.rank},
                        {"tid", thread},
                        {"ts", (origin + span.start) * 1e6},
                        {"dur", (span.end - span.start) * 1e6},
                        {"args", {{"case", trace.id}}}});
    };
    double length = 0;
    for (const auto& span : trace.spans) length = std::max(length, span.end);
    add({0, "cases", trace.id, 0, length}, "case");
    for (const auto& span : trace.spans) add(span, "stream");
    origin += 1.05 * length;
  }
  return dump({{"displayTimeUnit", "ms"}, {"traceEvents", std::move(events)}}, -1);
}

}  // namespace tributary::study
