#include "claims.hpp"

#include <filesystem>
#include <map>

#include <tributary/io/format.hpp>
#include <tributary/io/output_file.hpp>

namespace tributary {
namespace {

/// Who uses each file. Two may share one only for the same purpose.
class Claims {
 public:
  void read(const std::string& path, const std::string& user) {
    std::error_code ignored;
    users_.try_emplace(std::filesystem::weakly_canonical(std::filesystem::absolute(path), ignored), user, "reading");
  }

  void write(const std::string& path, const std::string& user, const std::string& purpose) {
    const auto name = io::is_standard_output(path) ? "the standard output" : io::destination_of(path);
    if (name == "/dev/null") return;
    const auto [entry, is_new] = users_.try_emplace(name, user, purpose);
    if (is_new) io::require_writable(path);
    if (entry->second.second == purpose) return;
    throw InputError(formatted("\"{}\" is used by {} and would be overwritten by {}; give each its own file", path,
                               entry->second.first, user));
  }

 private:
  std::map<std::string, std::pair<std::string, std::string>> users_;
};

}  // namespace

void require_own_outputs(const study::Plan& plan, const std::vector<Workload>& workloads) {
  Claims claims;
  if (!plan.deck.empty()) claims.read(plan.deck, "the run as its deck");
  if (plan.run.has("baseline")) claims.read(plan.run.text("baseline"), "--baseline");
  if (plan.run.has("exclude-file")) claims.write(plan.run.text("exclude-file"), "--exclude-file", "the list");
  for (const auto& planned : plan.cases) {
    for (const auto& key : inputs_of(planned)) claims.read(planned.parameters.text(key), "--" + key);
  }
  for (const auto& key : results_keys) {
    if (plan.run.has(key)) claims.write(plan.run.text(key), "--" + key, key);
  }
  for (const auto& planned : plan.cases) {
    const auto& outputs = workload_of(planned, workloads).outputs;
    const auto own = outputs(planned.parameters), asked = outputs(planned.asked);
    const auto user = "case " + planned.id;
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (std::error_code ignored; io::is_standard_output(asked[i]) || std::filesystem::is_fifo(asked[i], ignored)) {
        throw InputError(formatted(
            "\"{}\" is a pipe or the standard output, but each rank writes its own part of this output; name a file",
            asked[i]));
      }
      claims.write(own[i], user, user);
      if (asked[i] != own[i]) claims.write(asked[i], user, "a copy of the last");
    }
  }
}

}  // namespace tributary
