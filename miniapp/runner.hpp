#pragma once

#include <vector>

#include <tributary/comm/transports.hpp>
#include <tributary/workloads/workload.hpp>

#include "console.hpp"

namespace tributary {

const Workload& workload_of(const study::PlannedCase& planned, const std::vector<Workload>& workloads);

/// Takes one case at a time from its options to its result. Collective.
class Runner {
 public:
  struct Machine {
    const comm::World& world;
    const comm::Placement& placement;
    comm::Transports& transports;
    const study::Parameters& limits;
  };

  Runner(const Machine& machine, const std::vector<Workload>& workloads, const Console& console, bool is_tracing)
      : machine_(machine), workloads_(workloads), console_(console), is_tracing_(is_tracing) {}

  study::CaseResult run(const study::PlannedCase& planned);

  /// Stops before allocating. The result is unchecked, with the memory that the case needs as its reason.
  study::CaseResult size_up(const study::PlannedCase& planned);

  const std::vector<study::CaseTrace>& traces() const { return traces_; }

 private:
  /// Makes the case and finds room for it, then calls `then`. What refuses it becomes the result's reason.
  study::CaseResult admit(const study::PlannedCase& planned,
                          const std::function<void(Case&, study::CaseResult&)>& then);
  void measure(Case& work, study::CaseResult& result);
  void judge(study::Check check, study::CaseResult& result) const;
  void enter(const study::CaseResult& result, const std::string& phase) const;

  Machine machine_;
  const std::vector<Workload>& workloads_;
  const Console& console_;
  bool is_tracing_;
  std::vector<study::CaseTrace> traces_;
};

}  // namespace tributary
