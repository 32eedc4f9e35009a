#pragma once

#include <string>
#include <vector>

#include <tributary/study/plan.hpp>

namespace tributary::study {

/// Options that hold for many cases: a deck's [defaults], or what the command line overrides.
class Layer {
 public:
  /// Takes a common option's key, or `workload.key`. `origin` begins any error.
  void set(const std::string& key, const std::vector<std::string>& typed, const Catalogue& catalogue,
           const std::string& origin, const std::string& folder = "");

  /// Replaces what `settings` has for the keys that this layer sets, commonly or for `workload`.
  void apply(Settings& settings, const std::string& workload = "") const;

 private:
  std::map<std::string, Settings> by_workload_;  // the common ones are under ""
};

struct Deck {
  Layer defaults;
  std::vector<Request> requests;  ///< with the defaults applied
};

Deck read_deck(const std::string& path, const Catalogue& catalogue);

/// The option `key` of `workload`. The error for an unknown one begins with `origin`.
const Option& require_option(const WorkloadOptions& workload, const std::string& key, const std::string& origin);

}  // namespace tributary::study
