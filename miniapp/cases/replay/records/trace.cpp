// Divides a profiler trace into steps, chooses a typical one, and finds the groups of its operations.
#include <algorithm>

#include <miniapp/cases/replay/records/period.hpp>
#include <miniapp/cases/replay/records/traced_calls.hpp>
#include <miniapp/io/text.hpp>

namespace tributary::replay {
namespace {

std::size_t fingerprint_of_call(const TorchCall& call) {
  return fingerprint_of({.pattern = call.pattern.value_or(Pattern::allreduce),
                         .type = call.type.value_or(comm::Type::u8),
                         .elements = std::max(call.in, call.out),
                         .group = call.group_size});
}

class StepChooser {
 public:
  StepChooser(const TraceEvents& events, const TracedCalls& calls) : events_(events), calls_(calls) {
    for (const auto& event : events.device) {
      if (device_ends_.empty() || event.end > device_ends_.back().second)
        device_ends_.emplace_back(event.launch, event.end);
    }
  }

  /// When the GPU had finished all that was launched before `time`, or `time` if that is later.
  double finished(double time) const {
    const auto after =
        std::partition_point(device_ends_.begin(), device_ends_.end(), [&](auto& one) { return one.first < time; });
    return after == device_ends_.begin() ? time : std::max(time, after[-1].second);
  }

  double microseconds_of(TraceSpan window) const { return finished(window.end) - finished(window.start); }

  /// The steps with the most common list of operations, or those like the `preferred` one. The first is the one to
  /// replay: the preferred one, or that of the median time.
  std::vector<StepMark> choose(std::optional<Index> preferred, std::vector<std::string>& notes) const {
    std::map<std::vector<std::size_t>, std::vector<StepMark>> alike;
    const auto steps = find_steps(notes);
    for (const auto& step : steps) {
      std::vector<std::size_t> fingerprints;
      for (const auto& traced : starting_in(calls_.list, step))
        fingerprints.push_back(fingerprint_of_call(*traced.call));
      alike[fingerprints].push_back(step);
    }
    const auto is_preferred = [&](const StepMark& step) { return preferred && step.number == preferred; };
    const auto merit = [&](const auto& kind) {
      return std::tuple(std::any_of(kind.second.begin(), kind.second.end(), is_preferred), kind.second.size(),
                        kind.first.size());
    };
    auto typical =
        std::max_element(alike.begin(), alike.end(), [&](auto& a, auto& b) { return merit(a) < merit(b); })->second;
    auto by_time = typical;
    std::stable_sort(by_time.begin(), by_time.end(),
                     [&](auto& a, auto& b) { return microseconds_of(a) < microseconds_of(b); });
    const auto found = std::find_if(typical.begin(), typical.end(), is_preferred);
    const auto chosen = found != typical.end() ? *found : by_time[(by_time.size() - 1) / 2];
    if (alike.size() > 1) {
      notes.push_back(formatted("the trace's {} steps differ in their operations, and {} was taken", steps.size(),
                                chosen.number ? formatted("step {}", *chosen.number) : "one of the commonest kind"));
    }
    typical.resize(std::min<Index>(std::ssize(typical), max_compared_steps));
    typical.insert(typical.begin(), chosen);
    return typical;
  }

 private:
  bool has_calls(TraceSpan window) const {
    const auto& list = calls_.list;
    const auto first =
        std::partition_point(list.begin(), list.end(), [&](auto& one) { return one.start < window.start; });
    return first != list.end() && first->start < window.end;
  }

  /// At least one step. Each has an operation, and none overlap.
  std::vector<StepMark> find_steps(std::vector<std::string>& notes) const {
    std::vector<StepMark> steps;
    for (const auto& mark : events_.steps) {
      if (has_calls(mark) && (steps.empty() || mark.start >= steps.back().end)) steps.push_back(mark);
    }
    if (!steps.empty()) return steps;

    const auto whole = extent();
    double start = whole.start;
    for (const auto& optimizer : events_.optimizer_steps) {
      // A step may have several optimizers, one after the other.
      if (has_calls({start, optimizer.end})) steps.push_back({{start, optimizer.end}});
      if (!steps.empty()) steps.back().end = std::max(steps.back().end, optimizer.end);
      start = std::max(start, optimizer.end);
    }
    if (steps.size() > 1) {
      notes.emplace_back("the trace has no ProfilerStep marks, so each step was taken to end with the optimizer's");
      return {steps.begin() + 1, steps.end()};
    }
    if (events_.optimizer_steps.empty()) steps = repeated_steps(notes);
    if (events_.optimizer_steps.empty() && !steps.empty()) return steps;
    notes.emplace_back("the trace has no ProfilerStep marks and no steps that repeat, so all of it is one step");
    return {{whole}};
  }

  std::vector<StepMark> repeated_steps(std::vector<std::string>& notes) const {
    const auto& list = calls_.list;
    std::vector<std::size_t> fingerprints(list.size());
    std::transform(list.begin(), list.end(), fingerprints.begin(),
                   [](auto& one) { return fingerprint_of_call(*one.call); });
    const auto period = find_period(fingerprints);
    std::vector<StepMark> steps;
    // A trace holds no set-up. So a repetition that leaves out any kind of operation is that of one step's layers.
    const std::set repeated(fingerprints.begin() + period.first, fingerprints.begin() + period.first + period.length);
    for (std::size_t i = 0; i < list.size(); ++i) {
      if (!repeated.contains(fingerprints[i]) && !list[i].call->is_barrier) return steps;
    }
    for (Index i = period.first; i < period.start_of_last(); i += period.length) {
      const TraceSpan window{list[i].start, list[i + period.length].start};
      if (has_calls(window)) steps.push_back({window});
    }
    if (!steps.empty()) notes.push_back("the trace has no ProfilerStep marks, so " + describe_period(period));
    return steps;
  }

  TraceSpan extent() const {
    TraceSpan whole{INFINITY, -INFINITY};
    const auto cover = [&](double start, double end) {
      whole = {std::min(whole.start, start), std::max(whole.end, end)};
    };
    for (const auto& traced : calls_.list)
      cover(traced.start, traced.runs_on_host ? std::max(traced.start, traced.run.end) : traced.end);
    for (const auto& event : events_.device) cover(event.launch, event.launch);
    for (const auto& event : events_.runtime) cover(event.start, event.end);
    for (const auto& event : events_.operators) cover(event.start, event.end);
    whole.end = std::nextafter(whole.end, INFINITY);
    return whole;
  }

  const TraceEvents& events_;
  const TracedCalls& calls_;
  std::vector<std::pair<double, double>> device_ends_;  // launches, with the latest end so far
};

/// Finds the ranks of each call's group, from the call, from the trace's list of groups, or by a guess.
class GroupFinder {
 public:
  GroupFinder(const JsonValue& groups, const std::vector<TracedCall>& calls, RankRecord& record) : record_(record) {
    for (const auto& group : groups) {
      const auto ranks = counts_of(member_of(group, "ranks"), max_ranks - 1);
      listed_[text_of(member_of(group, group.contains("pg_name") ? "pg_name" : "pg_id"))] = {ranks.begin(),
                                                                                             ranks.end()};
    }
    for (const auto& traced : calls) {
      if (traced.stream >= 0)
        size_on_stream_[traced.stream] = std::max(size_on_stream_[traced.stream], traced.call->size_of_group());
    }
  }

  int group_of(const TracedCall& traced) {
    const auto& call = *traced.call;
    const int size = call.group_size > 0 || traced.stream < 0 ? call.size_of_group() : size_on_stream_[traced.stream];
    auto name = call.group_name;
    if (name.empty()) {
      // Before PyTorch 2.3 only the stream tells groups apart, and Gloo's calls never name theirs.
      const auto ordinal = stream_ordinals_.try_emplace(traced.stream, stream_ordinals_.size()).first->second;
      name = formatted("stream {}", traced.stream < 0 ? -1 : ordinal);
      record_.has_guessed_groups |= listed_.size() != 1;
    }
    const auto [entry, is_new] = found_.try_emplace({name, size});
    if (is_new) entry->second = record_.index_of({name, ranks_of(call, size)});
    return entry->second;
  }

 private:
  std::vector<int> ranks_of(const TorchCall& call, int size) {
    if (size == 0 || size >= record_.ranks) return {};
    const auto fits = [&](std::vector<int>& ranks) {
      std::sort(ranks.begin(), ranks.end());
      return std::ssize(ranks) == size && record_.could_be_group(ranks);
    };
    if (listed_.contains(call.group_name) && fits(listed_[call.group_name])) return listed_[call.group_name];
    auto ranks = call.group_ranks;
    if (ranks.size() == 2) {
      const int stride = ranks[1] - ranks[0];
      while (std::ssize(ranks) < size && stride > 0 && ranks.back() < record_.ranks)
        ranks.push_back(ranks.back() + stride);
    }
    if (fits(ranks)) return ranks;
    for (auto& [name, listed] : listed_) {
      if (fits(listed)) return record_.has_guessed_groups = true, listed;
    }
    return size == 1 ? std::vector{record_.rank} : record_.guess_group(size);
  }

  RankRecord& record_;
  std::map<std::string, std::vector<int>> listed_;
  std::map<int, int> size_on_stream_, stream_ordinals_;
  std::map<std::pair<std::string, int>, int> found_;
};

RankRecord identify_rank(const JsonValue& job, const TracedCalls& calls, const std::string& path) {
  const auto rank = static_cast<int>(count_of(member_of(job, "rank"), max_ranks - 1));
  const auto ranks = static_cast<int>(count_of(member_of(job, "world_size"), max_ranks));
  RankRecord record{path, std::max(rank, 0), std::max(ranks, 0)};
  for (const auto& traced : calls.list) record.ranks = std::max(record.ranks, traced.call->size_of_group());
  if (rank < 0 && (record.ranks == 0 || rank_in_name(path) < record.ranks)) record.rank = rank_in_name(path);
  if (record.ranks > 0 && (record.rank >= record.ranks || (ranks > 0 && record.ranks > ranks))) {
    io::refuse("{} is damaged: its rank, {}, or one of its groups does not fit its job of {}; record it again", path,
               record.rank, counted(ranks, "rank"));
  }
  return record;
}

/// A low estimate of the time that the profiler added to the host's work in `window`. Many operators only call one
/// other, as aten::t calls aten::transpose, so what they add to its time is the cost of recording one event. Other
/// operators add more, so this takes the lower quartile.
double profiler_time_in(const TraceEvents& events, TraceSpan window) {
  constexpr std::size_t least_samples = 100;
  constexpr double greatest_cost = 10;  // microseconds; longer times are the operators' own work
  const auto operators = starting_in(events.operators, window);
  std::vector<double> added;
  for (std::size_t i = 1; i < operators.size(); ++i) {
    const auto &outer = operators[i - 1], &inner = operators[i];
    if (inner.end <= outer.end) added.push_back((outer.end - outer.start) - (inner.end - inner.start));
  }
  if (added.size() < least_samples) return 0;
  const auto quartile = added.begin() + std::ssize(added) / 4;
  std::nth_element(added.begin(), quartile, added.end());
  const auto recorded = static_cast<double>(operators.size() + starting_in(events.runtime, window).size());
  return std::min(*quartile, greatest_cost) * recorded;
}

[[noreturn]] void refuse_without_size(const TracedCall& traced, const std::string& path) {
  if (!traced.call->pattern) {
    io::refuse(
        "{} has kernels of NCCL with no call of torch.distributed that gives their sizes; record it with "
        "torch.profiler.profile(activities=[CPU, CUDA], record_shapes=True), and without CUDA graphs",
        path);
  }
  io::refuse(
      "{} does not give the size and the type of its {}; record it again with "
      "torch.profiler.profile(record_shapes=True)",
      path, pattern_names[static_cast<int>(*traced.call->pattern)]);
}

}  // namespace

RankRecord record_of_trace(const TraceEvents& events, const JsonValue& header, const std::string& path,
                           std::optional<Index> preferred) {
  const TracedCalls calls(events);
  const auto lacks_size = [](const DeviceEvent& kernel) { return kernel.is_custom && kernel.call == nullptr; };
  if (calls.list.empty() && std::any_of(events.device.begin(), events.device.end(), lacks_size)) {
    io::refuse(
        "{} communicates only in kernels that bypass torch.distributed, whose sizes no trace has; write a step file "
        "for it, as docs/replay.md shows",
        path);
  }
  if (calls.list.empty()) {
    io::refuse(
        "{} has no communication; profile a few steps of a torch.distributed job, with "
        "activities=[CPU, CUDA] and record_shapes=True",
        path);
  }
  const auto& job = member_of(header, "distributedInfo");
  auto record = identify_rank(job, calls, path);
  if (calls.has_guessed_types)
    record.notes.emplace_back("the trace lacks the type of an operation of Gloo's, so float was assumed");
  const StepChooser chooser(events, calls);
  const auto marks = chooser.choose(preferred, record.notes);
  const auto& mark = marks.front();
  record.seconds = 1e-6 * chooser.microseconds_of(mark);
  record.step_number = mark.number;
  record.process = events.process;
  record.ran_on_gloo = events.has_gloo_calls;
  constexpr double year_2001 = 1e9;  // an earlier time is since the machine started
  const double base = 1e-9 * std::fmax(number_of(member_of(header, "baseTimeNanoseconds")), 0);
  if (base + 1e-6 * mark.start > year_2001) record.unix_seconds = base + 1e-6 * mark.start;

  const auto unsized = std::count_if(events.device.begin(), events.device.end(), [&](const DeviceEvent& kernel) {
    return lacks_size(kernel) && mark.contains(kernel.launch);
  });
  if (unsized > 0) {
    record.notes.push_back(
        formatted("the step has {} whose names suggest communication outside torch.distributed; the trace gives no "
                  "sizes for those, so they count as compute",
                  counted(unsized, "kernel")));
  }

  TracedStep step{.window = mark, .origin = chooser.finished(mark.start), .waits = starting_in(calls.waits, mark)};
  const auto in_step = starting_in(calls.list, mark);
  if (std::ssize(in_step) > max_tasks)
    io::refuse("{} has more than the limit of {} operations in a step", path, max_tasks);
  GroupFinder groups(member_of(job, "pg_config"), in_step, record);
  std::vector<std::size_t> kept;
  for (std::size_t i = 0; i < in_step.size(); ++i) {
    const auto& traced = in_step[i];
    if (!traced.call->has_size()) refuse_without_size(traced, path);
    if (traced.call->group_size == 1 && record.ranks > 1) continue;
    if (const auto operation = operation_of(*traced.call, groups.group_of(traced), record))
      step.calls.push_back(traced), step.operations.push_back(*operation), kept.push_back(i);
  }
  for (Index i = 1; i < std::ssize(marks); ++i) {
    const auto others = starting_in(calls.list, marks[i]);
    auto& seconds = record.operation_seconds[marks[i].number.value_or(i)] = {};
    for (const auto index : kept) seconds.push_back(1e-6 * (others[index].run.end - others[index].run.start));
  }
  step.profiler_time = profiler_time_in(events, mark);
  record.tasks = events.device.empty() ? infer_host_tasks(events, step) : infer_device_tasks(events, step);
  return record;
}

}  // namespace tributary::replay
