#pragma once

#include <vector>

#include <tributary/workloads/workload.hpp>

namespace tributary {

/// The run's options that name a results file.
inline const std::vector<std::string> results_keys{"json", "csv", "rank-csv", "trace"};

/// Refuses a path of the plan that cannot be written, or whose contents the run would lose.
void require_own_outputs(const study::Plan& plan, const std::vector<Workload>& workloads);

}  // namespace tributary
