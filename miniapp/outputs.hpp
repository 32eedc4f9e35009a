#pragma once

#include <vector>

#include <tributary/study/trace.hpp>
#include <tributary/workloads/workload.hpp>

#include "console.hpp"

namespace tributary {

/// The files that a run writes.
class Outputs {
 public:
  /// Collective. Refuses a path that cannot be written, or whose contents the run would lose.
  Outputs(const comm::World& world, const Console& console, const study::Plan& plan,
          const std::vector<Workload>& workloads);

  /// Collective. Replaces the results files, so that a job that is cut short keeps its finished cases. A failure is
  /// reported once, and the run goes on.
  void write(const study::RunResults& run, const std::vector<study::CaseTrace>& traces);
  bool has_failed() const { return has_failed_; }

 private:
  const comm::World& world_;
  const Console& console_;
  study::Parameters paths_;
  bool has_failed_ = false;
};

}  // namespace tributary
