#include "runner.hpp"

#include <algorithm>
#include <cmath>

#include <tributary/comm/job.hpp>
#include <tributary/comm/records.hpp>
#include <tributary/device/activity.hpp>
#include <tributary/io/format.hpp>
#include <tributary/io/input_error.hpp>
#include <tributary/measure/limits.hpp>

namespace tributary {
namespace {

using study::CaseResult;
using study::Status;

linalg::Path resolve_linalg(study::Parameters& parameters) {
  const bool has_vendor = !linalg::libraries_of(linalg::Path::vendor).empty();
  if (parameters.is("linalg", "auto")) parameters.set("linalg", has_vendor ? "vendor" : "portable");
  const auto path = named<linalg::Path>(linalg::path_names, parameters.text("linalg"));
  if (path == linalg::Path::vendor && !has_vendor)
    throw Skip("this build has no vendor dense path; use --linalg portable");
  return path;
}

}  // namespace

const Workload& workload_of(const study::PlannedCase& planned, const std::vector<Workload>& workloads) {
  return *std::find_if(workloads.begin(), workloads.end(),
                       [&](const auto& workload) { return workload.options.name == planned.workload->name; });
}

void Runner::enter(const CaseResult& result, const std::string& phase) const {
  comm::set_phase(formatted("{} of case {}", phase, result.planned.id));
  console_.case_phase(result.planned.id, phase);
}

CaseResult Runner::admit(const study::PlannedCase& planned, const std::function<void(Case&, CaseResult&)>& then) {
  CaseResult result{planned};
  auto& parameters = result.planned.parameters;
  const auto& world = machine_.world;
  const auto refuse = [&](study::Refusal refusal, const std::string& reason) {
    result = {.planned = result.planned, .refusal = refusal, .reason = reason};
  };
  comm::set_timeout(parameters.number("timeout").value_or(0));
  enter(result, "the set-up");
  const auto region_name = "tributary::case " + planned.id;
  const device::Region region(region_name.c_str());
  std::string data_shape;
  try {
    if (world.size() < planned.min_ranks) throw Skip(formatted("needs at least {} ranks", planned.min_ranks));
    const bool is_linalg_chosen = !parameters.is("linalg", "auto");
    const auto path = resolve_linalg(parameters);
    const auto transport = machine_.transports.resolve(parameters.text("comm"));
    parameters.set("comm", transport);
    const auto communicator = machine_.transports.open(transport);
    result.correctness_only = machine_.transports.is_correctness_only(transport);
    const auto work = workload_of(planned, workloads_)
                          .make_case({world, *communicator, path, parameters, result.notes, is_linalg_chosen});
    data_shape = work->data_shape();
    machine_.placement.require_room(work->footprint());
    then(*work, result);
  } catch (const Skip& skip) {
    refuse(study::Refusal::none, skip.what());
  } catch (const NoRoom& error) {
    refuse(study::Refusal::memory, (data_shape.empty() ? "" : data_shape + ", which ") + error.what());
  } catch (const InputError& error) {
    refuse(study::Refusal::input, error.what());
  }
  return result;
}

CaseResult Runner::size_up(const study::PlannedCase& planned) {
  return admit(planned, [&](Case& work, CaseResult& result) {
    const auto need = work.footprint();
    const auto most = [&](double bytes) { return with_unit(machine_.world.max(bytes), study::Unit::bytes); };
    result.status = Status::unchecked;
    if (device::build().runs_on_host) {
      result.reason = most(need.device + need.host) + " of memory a rank";
    } else {
      result.reason = most(need.device) + " of device and ";
      result.reason += most(need.host) + " of host memory a rank";
    }
  });
}

CaseResult Runner::run(const study::PlannedCase& planned) {
  return admit(planned, [this](Case& work, CaseResult& result) { measure(work, result); });
}

void Runner::measure(Case& work, CaseResult& result) {
  const auto& world = machine_.world;
  const auto& parameters = result.planned.parameters;
  work.set_up();

  enter(result, "the timing");
  measure::Sampling sampling{parameters.count("warmup")};
  if (parameters.has("repeat")) sampling.repeat = parameters.count("repeat");
  work.adjust(sampling);
  work.time_parts([&](const measure::Step& part) {
    auto shorter = sampling;
    shorter.budget /= 4;
    return time_step(world, part, shorter).seconds.median;
  });
  const measure::Step step{[&] { work.enqueue(); }, [&] { work.finish(); }, [&] { work.prepare(); }};
  const auto timing = time_step(world, step, sampling);
  result.seconds = timing.seconds;
  result.status = Status::unchecked;
  if (!parameters.flag("no-check")) {
    enter(result, "the check");
    judge(work.check(), result);
  }

  enter(result, "the report");
  work.report(timing, result);
  if (result.correctness_only) result.notes.emplace_back("correctness only: NCCL ran over sockets on a shared GPU");
  if (result.status == Status::failed) {
    result.fom.reset();
  } else {
    work.save();
    const auto cache = static_cast<double>(device::properties().cache_bytes);
    if (!machine_.placement.is_shared()) measure::rate_against_limits(machine_.limits, world.size(), cache, result);
  }
  if (!is_tracing_) return;
  enter(result, "the trace");
  auto traced = trace_step(world, step);
  if (traced.is_cut_short) result.notes.emplace_back("the trace shows only the first operations of the step");
  traces_.push_back({result.planned.id, std::move(traced.spans)});
}

/// The worst rank's check is the case's.
void Runner::judge(study::Check check, CaseResult& result) const {
  const auto all = all_gather_records(machine_.world, check);
  check = all.front();
  for (const auto& other : all) check = check.tolerance + check.error == 0 ? other : worse(check, other);
  result.status = check.passed() ? Status::passed : Status::failed;
  if (!check.passed()) {
    result.reason = std::isfinite(check.error) ? formatted("error {:.3g}, above the tolerance {:.3g}, in {}",
                                                           check.error, check.tolerance, check.what)
                                               : formatted("no finite result in {}", check.what);
  }
  result.check = std::move(check);
}

}  // namespace tributary
