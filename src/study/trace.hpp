#pragma once

#include <string>
#include <vector>

namespace tributary::study {

/// One operation on one stream, in seconds from the start of its step.
struct Span {
  int rank = 0;
  std::string lane, name;
  double start = 0, end = 0;
};

struct CaseTrace {
  std::string id;
  std::vector<Span> spans;
};

/// Chrome's trace format, which Perfetto loads: a process per rank, a thread per stream, and the cases end to end.
std::string to_json(const std::vector<CaseTrace>& traces);

}  // namespace tributary::study
