#pragma once

#include <string>
#include <vector>

#include <tributary/study/results.hpp>

namespace tributary::study {

/// All-reduce cases that differ only in size and transport, which are read side by side.
class TransportComparison {
 public:
  /// Whether `result` belongs in such a comparison, and not in its workload's own table.
  static bool takes(const CaseResult& result);

  /// The comparisons among `cases`, to which they point.
  static std::vector<TransportComparison> among(const std::vector<CaseResult>& cases);

  std::string table() const;

  /// Which transport wins, and the sizes at which that changes.
  std::vector<std::string> findings() const;

 private:
  std::string title_;
  std::vector<std::string> transports_;
  std::map<std::int64_t, std::map<std::string, const CaseResult*>> by_size_;
};

}  // namespace tributary::study
