#pragma once

#include <tributary/workloads/workload.hpp>

namespace tributary::allreduce {

struct Options : CommonOptions {
  explicit Options(const study::Parameters& parameters);

  Index bytes, iterations;
  comm::Type type;
  comm::Reduction reduction;
  std::string transport;
  bool in_place, is_blocking;
  measure::RankRule average;
  bool overlap;
  Index bucket_bytes, overlap_rows;
};

std::unique_ptr<Case> make_case(const Context& context);

}  // namespace tributary::allreduce
