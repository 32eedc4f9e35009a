#include "outputs.hpp"

#include <filesystem>
#include <map>

#include <tributary/comm/job.hpp>
#include <tributary/io/format.hpp>
#include <tributary/io/output_file.hpp>

#include "runner.hpp"

namespace tributary {
namespace {

namespace fs = std::filesystem;

/// A pipe or a device cannot be replaced, so it gets the results once, at the end.
bool is_stream(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored) || path.starts_with("/dev/std") || path.starts_with("/dev/fd/");
}

/// Who uses each file. Two may share one if they only read it, or would write the same.
class Claims {
 public:
  void add(const std::string& path, const std::string& user, const std::string& contents) {
    if (is_stream(path)) return;
    std::error_code ignored;
    const auto [entry, is_new] = users_.try_emplace(fs::weakly_canonical(fs::absolute(path), ignored), user, contents);
    if (is_new && !contents.empty()) io::require_writable(path);
    if (entry->second.second == contents) return;
    throw InputError(formatted("\"{}\" is used by {} and would be overwritten by {}; give each its own file", path,
                               entry->second.first, user));
  }

 private:
  std::map<fs::path, std::pair<std::string, std::string>> users_;
};

}  // namespace

Outputs::Outputs(const comm::World& world, const Console& console, const study::Plan& plan,
                 const std::vector<Workload>& workloads)
    : world_(world), console_(console), paths_(plan.run) {
  world.together([&] {
    if (!world.is_root()) return;
    Claims claims;
    if (!plan.deck.empty()) claims.add(plan.deck, "the run as its deck", "");
    for (const auto& planned : plan.cases) {
      for (const auto& option : planned.workload->options) {
        if (option.kind != study::Kind::input || !planned.parameters.has(option.key)) continue;
        claims.add(planned.parameters.text(option.key), "--" + option.key, "");
      }
    }
    for (const std::string key : {"json", "csv", "trace"}) {
      if (paths_.has(key)) claims.add(paths_.text(key), "--" + key, key);
    }
    for (const auto& planned : plan.cases) {
      const auto& list = workload_of(planned, workloads).outputs;
      for (const auto& path : list ? list(planned.parameters) : std::vector<std::string>{}) {
        claims.add(path, "case " + planned.id, signature(planned, study::Role::problem));
      }
    }
  });
}

void Outputs::write(const study::RunResults& run, const std::vector<study::CaseTrace>& traces) {
  comm::set_phase("the writing of the results");
  const auto write_one = [&](const char* key, auto render) {
    if (!world_.is_root() || !paths_.has(key) || (is_stream(paths_.text(key)) && !run.complete)) return;
    try {
      io::replace_file(paths_.text(key), render());
    } catch (const InputError& error) {
      if (!has_failed_) console_.error(error.what());
      has_failed_ = true;
    }
  };
  write_one("json", [&] { return to_json(run); });
  write_one("csv", [&] { return to_csv(run); });
  write_one("trace", [&] { return to_json(traces); });
  has_failed_ = world_.any(has_failed_);
}

}  // namespace tributary
