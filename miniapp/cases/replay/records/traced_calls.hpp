#pragma once

#include <miniapp/cases/replay/records/trace_events.hpp>

namespace tributary::replay {

/// A call of torch.distributed. Its own span is that of the call on the host.
struct TracedCall : TraceSpan {
  const TorchCall* call = nullptr;
  int thread = 0;
  /// When it ran, on a GPU's stream or on a thread of Gloo's. It is NaN if the trace does not show that.
  TraceSpan run = {NAN, NAN};
  int stream = -1;  ///< on the GPU, if it ran there
  Index correlation = -1;
  bool runs_on_host = false;
  bool shares_kernel = false;  ///< with the call before it
};

/// The communication in a trace, sorted by the host's time.
class TracedCalls {
 public:
  /// Joins the events of each call with each other, and with their kernel.
  explicit TracedCalls(const TraceEvents& events);

  std::deque<TracedCall> list;
  std::deque<TraceSpan> waits;  ///< the calls of Work.wait
  bool has_guessed_types = false;

 private:
  void join_host_events(const TraceEvents& events);
  void attach_kernels(const TraceEvents& events);
  void attach_host_runs(const TraceEvents& events);
  void complete_types();
  const TorchCall* completed(const TorchCall* call, const TorchCall* other);

  std::set<TorchCall> distinct_calls_;
  std::deque<TracedCall> without_backend_;  // calls of c10d that neither NCCL's events nor parameters are nested in
};

/// One step of a trace, from which its tasks are inferred.
struct TracedStep {
  TraceSpan window;  ///< on the host
  double origin;     ///< when the host has begun it, and the GPU has finished the step before
  std::vector<TracedCall> calls = {};
  std::vector<Operation> operations = {};  ///< of each call
  std::vector<TraceSpan> waits = {};
  double profiler_time = 0;  ///< how much of the host's time went into recording it
};

/// The tasks of a step of a job that computes on a GPU, and of one that computes on the host.
std::vector<Task> infer_device_tasks(const TraceEvents& events, const TracedStep& step);
std::vector<Task> infer_host_tasks(const TraceEvents& events, const TracedStep& step);

/// Chooses a typical step of a trace, and infers its tasks. It takes the step with the `preferred` number, if there is
/// one. `header` has the trace's other members.
RankRecord record_of_trace(const TraceEvents& events, const JsonValue& header, const std::string& path,
                           std::optional<Index> preferred);

}  // namespace tributary::replay
