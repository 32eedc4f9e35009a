#include <cmath>

#include <tributary/workloads/workload.hpp>

#include "catch.hpp"

using namespace tributary;
using study::Status;

namespace {

/// Results for a command line's cases, with these samples.
std::vector<study::CaseResult> timed(const std::vector<std::string>& command,
                                     const std::vector<std::vector<double>>& samples) {
  static study::Catalogue catalogue;
  for (const auto& workload : catalogue.empty() ? built_in_workloads() : std::vector<Workload>{}) {
    catalogue.push_back(workload.options);
  }
  std::vector<study::CaseResult> results;
  for (const auto& planned : study::make_plan(command, catalogue, "").cases) {
    const auto seconds = study::summarise(samples.at(results.size()));
    auto& result = results.emplace_back(study::CaseResult{planned, Status::passed});
    result.seconds = seconds;
    result.fom = 1 / seconds.median;
    result.results.set("busbw_gb_s", 1.0);
  }
  return results;
}

using Lines = std::vector<std::string>;

}  // namespace

TEST_CASE("statistics") {
  const auto seconds = study::summarise({5, 1, 4, 2, 3});
  CHECK(seconds.samples == std::vector<double>{5, 1, 4, 2, 3});
  CHECK(std::vector{seconds.min, seconds.median, seconds.p95, seconds.max} == std::vector{1.0, 3.0, 4.8, 5.0});
  CHECK(seconds.noise == 1.0 / 3);
}

TEST_CASE("a check that is not a number fails, and outranks every other") {
  const study::Check broken{NAN, 1}, near{0.9, 1}, exact{0, 0};
  CHECK_FALSE(broken.passed());
  CHECK(exact.passed());
  CHECK_FALSE(worse(near, broken).passed());
  CHECK_FALSE(worse(broken, near).passed());
  CHECK(worse(exact, near).error == 0.9);
  CHECK(worse(near, {1, 0}).tolerance == 0);
}

TEST_CASE("findings give gains, and call noise noise") {
  CHECK(find_findings(timed({"svd", "--streams", "1,2,4"}, {{8, 8, 8}, {7, 7.6, 9}, {5, 5, 5}})) ==
        Lines{"svd: 2 streams: 1.05x over 1 (within the noise); 4 streams: 1.60x over 1"});
  CHECK(find_findings(timed({"pipeline", "--sync", "loss,none"}, {{3, 3}, {2, 2}})) ==
        Lines{"pipeline: --sync none is fastest; loss takes 1.50x as long (its waits cost 1.00 s)"});
  CHECK(find_findings(timed({"svd", "--rows", "1,2"}, {{1, 1}, {2, 2}})).empty());
  CHECK_THAT(find_findings(timed({"svd", "--streams", "1,2"}, {{1}, {2}})).at(0), mentions("noise is unknown"));
}

TEST_CASE("the size at which the winning transport changes is found") {
  auto results = timed({"allreduce", "-b", "1K", "-e", "1M", "-f", "32", "--comm", "nccl,mpi"},
                       {{2, 2}, {3, 3}, {4, 4}, {1, 1}, {3, 3}, {8, 8}});
  CHECK(find_findings(results) ==
        Lines{"allreduce: mpi leads from 1 KiB, nccl takes over from 1 MiB; at 1 MiB, nccl is 2.00x as fast as mpi"});
  for (int i = 0; i < 3; ++i) results[i].correctness_only = true;
  CHECK(find_findings(results).empty());
}

TEST_CASE("the exit status is the first that applies") {
  auto results = timed({"svd", "--seed", "1,2,3"}, {{1}, {1}, {1}});
  CHECK(exit_status(results) == 0);
  results[0].status = Status::failed;
  CHECK(exit_status(results) == 1);
  results[1].refusal = study::Refusal::input;
  CHECK(exit_status(results) == 2);
  results[2].refusal = study::Refusal::memory;
  CHECK(exit_status(results) == 3);
  CHECK(study::exit_status({study::CaseResult{results[0].planned}}) == 2);
}

TEST_CASE("users' text stays text") {
  study::RunResults run{{}, {}, timed({"svd"}, {{0.1}})};
  run.cases[0].planned.name = "=HYPERLINK(\"x\",1)";
  run.cases[0].reason = "\xff not UTF-8";
  run.cases[0].results.set("shift", -1.5);
  CHECK_THAT(to_csv(run), mentions(",\"'=HYPERLINK(\"\"x\"\",1)\","));
  CHECK_THAT(to_csv(run), mentions(",-1.5\n"));
  CHECK_THAT(to_json(run), mentions("\"name\": \"=HYPERLINK(\\\"x\\\",1)\""));
}
