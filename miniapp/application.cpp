#include "application.hpp"

#include <algorithm>
#include <optional>

#include <tributary/comm/job.hpp>
#include <tributary/io/format.hpp>
#include <tributary/io/input_error.hpp>
#include <tributary/measure/limits.hpp>

#include "console.hpp"
#include "outputs.hpp"
#include "provenance.hpp"
#include "runner.hpp"

namespace tributary {
namespace {

constexpr int bad_input_status = 2;

/// Ranks that disagree would wait for each other in different calls, or add up different problems.
void require_same_plan(const comm::World& world, const study::Plan& plan) {
  const auto own = formatted("{}\n", joined(fingerprint(plan), "\n")), first = world.broadcast(own);
  world.together([&] {
    if (own == first) return;
    const auto at = std::mismatch(own.begin(), own.end(), first.begin(), first.end()).first - own.begin();
    const auto start = at == 0 ? 0 : own.rfind('\n', at - 1) + 1;
    const auto line = [&](const std::string& text) { return text.substr(start, text.find('\n', start) - start); };
    throw InputError(formatted(
        "the ranks were started with different options: rank 0 has \"{}\" where rank {} has \"{}\"; give all the same "
        "command line and deck",
        line(first), world.rank(), line(own)));
  });
}

int run_cases(const study::Plan& plan, Runner& runner, Outputs& outputs, const Console& console,
              study::RunResults& run) {
  const bool is_dry = plan.run.flag("dry-run");
  for (const auto& planned : plan.cases) {
    const auto& result = run.cases.emplace_back(is_dry ? runner.size_up(planned) : runner.run(planned));
    if (!is_dry && run.cases.size() < plan.cases.size()) outputs.write(run, runner.traces());
    if (is_dry) {
      console.print_always(formatted("{}: {}{}\n", planned.id,
                                     result.status == study::Status::skipped ? "skipped: " : "", result.reason));
    } else {
      console.case_done(result);
    }
    if (result.refusal != study::Refusal::none) console.error(formatted("{}: {}", planned.id, result.reason));
  }
  const auto is_plain_skip = [](const auto& result) {
    return result.status == study::Status::skipped && result.refusal == study::Refusal::none;
  };
  if (std::all_of(run.cases.begin(), run.cases.end(), is_plain_skip)) {
    console.error("every case was skipped: " + run.cases.front().reason);
  }
  if (is_dry) return exit_status(run.cases);
  run.findings = find_findings(run.cases);
  run.complete = true;
  outputs.write(run, runner.traces());
  const int status = std::max(exit_status(run.cases), outputs.has_failed() ? bad_input_status : 0);
  console.print(to_tables(run));
  console.print_always(to_closing_lines(run, status));
  return status;
}

int carry_out(const study::Plan& plan, const std::vector<Workload>& workloads, const comm::World& world,
              const std::vector<std::string>& command) {
  const Console console(world.is_root(), plan.run.flag("quiet"), plan.cases.size());
  Outputs outputs(world, console, plan, workloads);
  std::optional<device::Runtime> runtime;
  const auto resources = comm::choose_resources(world);
  world.together([&] { runtime.emplace(plan.kokkos_flags, resources); });
  // On a host back end, the streams share out the threads among single-threaded calls.
  linalg::set_host_blas_threads(device::build().runs_on_host ? 1 : std::max(resources.threads, device::host_threads()));

  const comm::Placement placement(world);
  comm::Transports transports(world, placement, plan.run.text("gpu-aware-mpi"), plan.run.flag("nccl-shared-gpu"));
  study::RunResults run{describe_launch(command, placement, transports)};
  const bool is_info = plan.action == study::Plan::Action::info;
  console.print(hardware_summary(run.provenance, transports, is_info));
  if (!plan.run.flag("dry-run")) {
    comm::set_phase("the measurement of the limits");
    run.limits = measure::measure_limits(world, placement);
    console.print(limits_summary(run.limits));
    run.complete = is_info;
    outputs.write(run, {});
  }
  console.print(warnings_summary(run.provenance));
  if (is_info) return outputs.has_failed() ? bad_input_status : 0;
  Runner runner({world, placement, transports, run.limits}, workloads, console, plan.run.has("trace"));
  return run_cases(plan, runner, outputs, console, run);
}

}  // namespace

int run_application(int argc, char** argv, const std::vector<Workload>& workloads) {
  const std::vector<std::string> command(argv, argv + argc);
  study::Catalogue catalogue;
  for (const auto& workload : workloads) catalogue.push_back(workload.options);

  // Read before MPI starts, which needs the deadline; a mistake is reported after, so that one rank reports it.
  study::Plan plan;
  std::string mistake;
  try {
    plan = study::make_plan({command.begin() + 1, command.end()}, catalogue, version());
  } catch (const InputError& error) {
    mistake = error.what();
  }
  if (plan.action == study::Plan::Action::print) {
    Console(comm::Job::is_first_launched()).print(plan.text);
    return 0;
  }

  const comm::Job job(plan.run.number("timeout").value_or(600));
  try {
    job.require_own_launcher();
    job.world().together([&] {
      if (!mistake.empty()) throw InputError(mistake);
    });
    require_same_plan(job.world(), plan);
    return carry_out(plan, workloads, job.world(), command);
  } catch (const InputError& error) {
    Console(job.is_speaker()).error(error.what());
    return bad_input_status;
  }
}

}  // namespace tributary
