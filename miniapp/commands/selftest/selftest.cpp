#include <miniapp/commands/selftest/selftest.hpp>

#include <algorithm>
#include <array>
#include <iterator>
#include <set>
#include <sstream>

#include <miniapp/study/precision_options.hpp>
#include <tributary/support/format.hpp>
#include <tributary/support/input_error.hpp>

#include <miniapp/run/provenance.hpp>

namespace tributary::selftest {
namespace {

using study::Status;

/// A command line that `selftest` runs. Those with the same `name` are summarised on one line of the output. The
/// letters in `sweeps` say which of the user's options it is repeated over: L for --linalg, P for --precision f32 and
/// f64, M for the mixed precisions, and C for --comm.
struct TestCommand {
  const char *name, *sweeps, *command;
};

#define TRIBUTARY_EMBED "embed -v 500 -b 67 -l 9 -n 3 --streams 2 "
#define TRIBUTARY_TRAIN "train --tables 3 --vocab 200 --batch-size 97 --layers 40x9 --steps 2 "

/// The sizes are chosen to reach every version of each kernel. None is a multiple of a tile size, so the edge cases run
/// too.
constexpr std::array test_commands{
    TestCommand{"logreg", "P",
                "logreg --rows 3001 --cols 1,7,100,513 --variant fused,plain --streams 2 --linalg portable"},
    TestCommand{"logreg", "P", "logreg --rows 19 --cols 2100,9001 --linalg portable"},
    TestCommand{"logreg", "P", "logreg --rows 3 --cols 600001 --scaling weak --linalg portable"},
    TestCommand{"logreg", "LP", "logreg --rows 3001 --cols 37 --variant unfused"},
    TestCommand{"sparse-rows", "P",
                "logreg --rows 3001 --cols 500,40000 --nonzeros 9 --distribution zipf --storage sparse --variant all "
                "--linalg portable"},
    TestCommand{"svd", "LP", "svd --rows 1501 --cols 3,40,70 --method gram"},
    TestCommand{"svd", "LP", "svd --rows 701 --cols 40 --condition 1000 --method cholqr,tsqr"},
    TestCommand{"svd", "L", "svd --rows 401 --cols 261 --condition 1000 --method cholqr"},
    TestCommand{"svd", "LP", "svd --rows 701 --cols 70 --rank 3 --center --route all"},
    TestCommand{"embed", "P", TRIBUTARY_EMBED "--embedding-dim 64,33 -d 45 --variant fused,plain --linalg portable"},
    TestCommand{"embed", "P", TRIBUTARY_EMBED "--embedding-dim 64,33 -d 45 --placement mapped,host --linalg portable"},
    TestCommand{"embed", "LP", TRIBUTARY_EMBED "-e 64 -d 45 --variant unfused"},
    TestCommand{"embed", "M", TRIBUTARY_EMBED "--embedding-dim 64,33 -d 45 --variant fused,plain --linalg portable"},
    TestCommand{"embed", "LM", TRIBUTARY_EMBED "-e 64 -d 45 --variant unfused"},
    TestCommand{"pipeline", "LP", "pipeline --batches 3 --batch-size 70 --dim 33 --components 150 --link all"},
    TestCommand{"pipeline", "LM", "pipeline --batches 3 --batch-size 70 --dim 33,40 --components 152"},
    TestCommand{
        "pipeline", "M",
        "pipeline --batches 1 --batch-size 70 --dim 33 --components 150 --linalg portable --matrix-units false"},
    TestCommand{"train", "P",
                TRIBUTARY_TRAIN "--embedding-dim 16,7 --variant all --optimizer all --linalg portable --comm auto"},
    TestCommand{"train", "L", TRIBUTARY_TRAIN "--embedding-dim 16 --comm auto"},
    TestCommand{"train", "LM", TRIBUTARY_TRAIN "--embedding-dim 16 --comm auto"},
    TestCommand{"graphs", "", "logreg --rows 3001 --cols 100 --graph --streams 2"},
    TestCommand{"graphs", "", TRIBUTARY_EMBED "-e 64 -d 45 --graph"},
    TestCommand{"transports", "C", "collective --pattern all --count 20000 -n 1 --in-place false,true"},
    TestCommand{
        "transports", "C",
        "collective --pattern allreduce --count 1001 -n 1 --datatype float,double,half,bfloat16,int8,uint32,int64 "
        "--op sum,max,avg"},
    TestCommand{"transports", "C", TRIBUTARY_EMBED "-e 64 -d 45 --placement sharded,root --linalg portable"},
    TestCommand{"transports", "C", TRIBUTARY_TRAIN "--embedding-dim 16 --placement all --linalg portable"},
};

#undef TRIBUTARY_EMBED
#undef TRIBUTARY_TRAIN

/// `test`'s command, with a list of the values that the `asked` cases have for each of its sweeps. It is empty if they
/// have none for some sweep.
std::string line_of(const TestCommand& test, const std::vector<study::PlannedCase>& asked) {
  std::string line = test.command;
  for (const char letter : std::string_view(test.sweeps)) {
    const char* const key = letter == 'L' ? "linalg" : letter == 'C' ? "comm" : "precision";
    std::set<std::string> values;
    for (const auto& planned : asked) {
      const auto& value = planned.parameters.text(key);
      if (study::is_mixed_precision(value) == (letter == 'M')) values.insert(value);
    }
    if (values.empty()) return "";
    line += formatted(" --{} {}", key, joined(values, ","));
  }
  return line;
}

std::vector<std::string> words_of(const std::string& line) {
  std::istringstream text(line);
  return {std::istream_iterator<std::string>(text), {}};
}

/// The command that runs one case of `words` alone.
std::string command_for(const study::PlannedCase& planned, std::vector<std::string> words) {
  for (std::size_t i = 1; i + 1 < words.size(); ++i) {
    if (words[i].starts_with("--") && std::count(planned.swept.begin(), planned.swept.end(), words[i].substr(2)) > 0) {
      words[i + 1] = study::value_text(planned.parameters.at(words[i].substr(2)));
    }
  }
  return joined(words, " ");
}

class SelftestCommand final : public Command {
 public:
  void run(RunEnvironment& environment, const study::Plan& plan, study::RunResults& run,
           const ProgressCallbacks& progress) override {
    const auto print = [&](const std::string& text) {
      if (!is_quiet) environment.console.print_always(text);
    };
    print(hardware_summary(run.provenance, environment.transports, false) + warnings_summary(run.provenance) + "\n");
    run.provenance.warnings.emplace_back("selftest's cases are tiny and run once, so their times say nothing");
    for (std::size_t index = 0; index < plan.cases.size();) {
      // The name is printed before its cases run, so that the output shows where a crash happened.
      const auto& name = plan.cases[index].name;
      print(formatted("{:<14}", name));
      const std::size_t first = index;
      for (; index < plan.cases.size() && plan.cases[index].name == name; ++index) {
        const auto case_ends = [&](std::size_t, CaseRun& case_run) { progress.case_ends(index, case_run); };
        run_cases(environment, {plan.cases[index]}, {progress.timing_begins, case_ends, progress.run_changes});
      }
      print(summary(std::span(run.cases).subspan(first)));
    }
    if (environment.world.size() == 1) print("\nOne rank sends nothing: to test the transports, launch two or more.\n");
  }

  std::string closing_text(const study::RunResults& run, int status) const override {
    std::string text;
    for (const auto& result : run.cases) {
      if (result.status == Status::failed) text += formatted("FAILED {}: {}\n", result.planned.id, result.reason);
    }
    const auto default_text = to_closing_lines(run, status);
    return text + default_text.substr(default_text.rfind("VERDICT"));
  }

  bool is_quiet = false;

 private:
  static std::string summary(std::span<const study::CaseResult> cases) {
    const auto count = [&](Status status) {
      return std::count_if(cases.begin(), cases.end(), [&](const auto& result) { return result.status == status; });
    };
    auto text = formatted("{} passed", count(Status::passed));
    if (count(Status::failed) > 0) text += formatted(", {} FAILED", count(Status::failed));
    if (count(Status::skipped) > 0) text += formatted(", {} skipped", count(Status::skipped));
    std::set<std::string> reasons;
    for (const auto& result : cases) {
      if (result.status == Status::skipped && reasons.insert(result.reason).second)
        text += formatted("\n{:14}  {}", "", result.reason);
    }
    return text + "\n";
  }
};

}  // namespace

std::unique_ptr<Command> expand_plan(study::Plan& plan, const study::Catalogue& catalogue) {
  const auto is_selftest = [](const study::PlannedCase& planned) { return planned.workload->name == "selftest"; };
  if (std::none_of(plan.cases.begin(), plan.cases.end(), is_selftest)) return nullptr;
  if (!plan.deck.empty()) throw InputError("selftest is a command, not a workload of a deck; run tributary selftest");
  const auto asked = std::move(plan.cases);
  const auto timeout = study::value_text(plan.run.at("timeout"));
  plan.cases.clear();
  for (auto planned : asked) {
    if (planned.parameters.at("comm") != asked.front().parameters.at("comm")) continue;
    planned.name = "dense-calls";
    planned.id = formatted("selftest --linalg {} --precision {}", planned.parameters.text("linalg"),
                           planned.parameters.text("precision"));
    planned.parameters.set("comm", "mpi");
    planned.parameters.set("repeat", std::int64_t{1});
    planned.parameters.set("warmup", std::int64_t{0});
    planned.swept.clear();
    planned.asked = planned.parameters;
    plan.cases.push_back(planned);
  }
  for (const auto& test : test_commands) {
    auto words = words_of(line_of(test, asked));
    if (words.empty()) continue;
    const auto id_words = words;
    words.insert(words.end(), {"--repeat", "1", "--warmup", "0", "--timeout", timeout});
    for (auto planned : study::make_plan(words, catalogue, "").cases) {
      planned.name = test.name;
      planned.id = command_for(planned, id_words);
      plan.cases.push_back(std::move(planned));
    }
  }
  auto command = std::make_unique<SelftestCommand>();
  command->is_quiet = plan.run.flag("quiet");
  plan.run.set("quiet", true);
  plan.run.set("no-limits", true);
  return command;
}

}  // namespace tributary::selftest
