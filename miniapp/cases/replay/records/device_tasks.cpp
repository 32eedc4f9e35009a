// Turns the activities of a GPU into tasks. Kernels that follow each other on a stream, with no wait between them,
// become one task. The host gets a stream of its own, so that no task starts before the host could have launched it.
// That stream's clock leaves out the time in which the recorded host was blocked, and the time that the profiler
// added.
#include <algorithm>
#include <utility>

#include <miniapp/cases/replay/records/device_waits.hpp>

namespace tributary::replay {
namespace {

// In microseconds: a gap up to this long between two queued kernels is the cost of starting the second.
constexpr double longest_kernel_gap = 10;
constexpr double least_unprofiled_share = 0.5;
constexpr int host_stream = -1;

/// For each activity, the fraction of its time that it would have had the GPU to itself, if the kernels that ran at
/// each moment had taken turns.
std::vector<double> shares_of(const std::vector<Activity>& activities) {
  std::vector<std::pair<double, int>> changes;  // an activity's start, as its index + 1, or its end, as the negative
  for (int i = 0; i < std::ssize(activities); ++i) {
    if (activities[i].is_operation() || activities[i].end <= activities[i].start) continue;
    changes.emplace_back(activities[i].start, i + 1), changes.emplace_back(activities[i].end, -i - 1);
  }
  std::sort(changes.begin(), changes.end());
  std::vector<double> shares(activities.size(), 1);
  double own_time = 0, before = 0;
  int running = 0;
  for (const auto& [time, change] : changes) {
    if (running > 0) own_time += (time - before) / running;
    before = time, running += change > 0 ? 1 : -1;
    const auto& activity = activities[std::abs(change) - 1];
    auto& share = shares[std::abs(change) - 1];
    share = change > 0 ? own_time : (own_time - share) / (activity.end - activity.start);
  }
  return shares;
}

class DeviceTaskBuilder {
 public:
  DeviceTaskBuilder(const TracedStep& step, DeviceStep device) : step_(step), device_(std::move(device)) {
    for (const auto& wait : device_.host_waits) blocked_.push_back(blocked_.back() + wait.end - wait.start);
    const double working = step.window.end - step.window.start - blocked_.back();
    if (working > 0) unprofiled_share_ = std::max(1 - step.profiler_time / working, least_unprofiled_share);
  }

  std::vector<Task> build() {
    make_pieces();
    // The host began this step while the GPU was still at the last one. That head start is moved to the step's end.
    double head_start = host_time(step_.origin);
    const auto& waits = device_.host_waits;
    const auto first_sync = std::find_if(waits.begin(), waits.end(), [](auto& wait) { return !wait.after.empty(); });
    if (first_sync != waits.end()) head_start = std::min(head_start, host_time(first_sync->start));
    host_now_ = implied_by_start_ = head_start;

    std::vector<std::pair<std::pair<int, double>, int>> order;
    order.reserve(pieces_.size());
    for (int i = 0; i < std::ssize(pieces_); ++i) order.push_back({{pieces_[i].syncs, pieces_[i].release}, i});
    std::sort(order.begin(), order.end());
    auto wait = waits.begin();
    const auto synchronise_until = [&](int syncs) {
      for (; wait != waits.end() && syncs_ < syncs; ++wait) {
        if (!wait->after.empty()) synchronise(*wait);
      }
    };
    for (const auto& [key, piece] : order) synchronise_until(key.first), add(pieces_[piece]);
    synchronise_until(max_tasks);
    if (!tasks_.empty()) advance_host(host_time(step_.window.end) + head_start);
    return std::move(tasks_);
  }

 private:
  /// Kernels that become one task, or an operation. Times are in microseconds.
  struct Piece {
    int first, last;  // activities
    int syncs;        // the host's waits for the GPU before it
    double release;   // the earliest time on the host's clock from which it can run without a gap
    double busy = 0, own = 0;
    int task = -1;
    double implied = 0;  // the earliest time on the host's clock at which it can end, whatever the network's speed
  };

  /// The time for which the host has worked since the step began.
  double host_time(double time) const {
    const auto& waits = device_.host_waits;
    const auto next = std::partition_point(waits.begin(), waits.end(), [&](auto& wait) { return wait.start < time; });
    const double to_come = next == waits.begin() ? 0 : std::max(next[-1].end - time, 0.0);
    return unprofiled_share_ * (time - step_.window.start - blocked_[next - waits.begin()] + to_come);
  }

  void make_pieces() {
    const auto& activities = device_.activities;
    const auto shares = shares_of(activities);
    std::vector<bool> is_awaited(activities.size());
    for (const auto& activity : activities) {
      for (const int awaited : activity.after) is_awaited[awaited] = true;
    }
    for (const auto& wait : device_.host_waits) {
      for (const int awaited : wait.after) is_awaited[awaited] = true;
    }
    std::map<int, int> open;  // each stream's last piece
    auto wait = device_.host_waits.begin();
    int syncs = 0;
    for (int i = 0; i < std::ssize(activities); ++i) {
      const auto& activity = activities[i];
      for (; wait != device_.host_waits.end() && wait->start < activity.launch; ++wait)
        syncs += wait->after.empty() ? 0 : 1;
      const auto last = open.find(activity.stream);
      const Activity* const before = last == open.end() ? nullptr : &activities[pieces_[last->second].last];
      const bool continues = before != nullptr && !before->is_operation() && !activity.is_operation() &&
                             activity.after.empty() && pieces_[last->second].syncs == syncs &&
                             !is_awaited[pieces_[last->second].last];
      const double launch = host_time(activity.launch);
      if (!continues)
        open[activity.stream] = static_cast<int>(pieces_.size()), pieces_.push_back({i, i, syncs, launch});
      auto& piece = pieces_[open[activity.stream]];
      const double gap =
          before != nullptr && activity.launch + longest_kernel_gap < before->end ? activity.start - before->end : 0;
      const double busy =
          activity.is_operation() ? 0 : activity.end - activity.start + (gap > 0 && gap < longest_kernel_gap ? gap : 0);
      piece.last = i;
      piece.release = std::max(piece.release, launch - piece.busy);
      piece.busy += busy, piece.own += busy * shares[i];
      piece_of_.push_back(open[activity.stream]);
    }
  }

  void advance_host(double time) {
    tasks_.push_back({.kind = Task::Kind::host,
                      .stream = host_stream,
                      .after = std::exchange(host_awaits_, {}),
                      .seconds = 1e-6 * std::max(time - host_now_, 0.0)});
    host_now_ = std::max(host_now_, time);
  }

  void synchronise(const HostWait& wait) {
    advance_host(host_time(wait.start));
    for (const int awaited : wait.after) {
      if (const int task = pieces_[piece_of_[awaited]].task; task >= 0) host_awaits_.push_back(task);
    }
    ++syncs_;
    implied_by_start_ = -INFINITY;
  }

  void add(Piece& piece) {
    const auto &first = device_.activities[piece.first], &last = device_.activities[piece.last];
    Task task{.stream = first.stream, .seconds = 1e-6 * piece.busy};
    if (piece.own < 0.99 * piece.busy) task.share = std::max(piece.own / piece.busy, 0.0);
    if (!first.is_operation() || !std::isnan(step_.calls[first.call].run.end))
      task.recorded_start = 1e-6 * (first.start - step_.origin),
      task.recorded_end = 1e-6 * (std::max(last.end, first.start) - step_.origin);
    double implied = implied_by_start_;
    const auto follow = [&](const Piece& earlier) {
      if (earlier.syncs == piece.syncs) implied = std::max(implied, earlier.implied);
    };
    for (const int awaited : first.after) {
      const auto& earlier = pieces_[piece_of_[awaited]];
      if (earlier.task >= 0) follow(earlier), task.after.push_back(earlier.task);
    }
    if (const auto before = last_on_stream_.find(first.stream); before != last_on_stream_.end())
      follow(*before->second);
    if (first.is_operation()) make_operation(first.call, task);
    // The host's task is needed only where it could hold this one up.
    if (implied + longest_kernel_gap < piece.release && !task.operation.is_batched) {
      advance_host(implied = piece.release);
      task.after.push_back(static_cast<int>(tasks_.size()) - 1);
    }
    piece.implied = implied + piece.busy;
    piece.task = static_cast<int>(tasks_.size());
    last_on_stream_[first.stream] = &piece;
    tasks_.push_back(std::move(task));
  }

  void make_operation(int call, Task& task) {
    task.kind = Task::Kind::operation;
    task.operation = step_.operations[call];
    if (!step_.calls[call].shares_kernel || tasks_.empty() || !tasks_.back().is_operation() ||
        tasks_.back().stream != task.stream)
      return;
    task.operation.is_batched = task.is_message() && tasks_.back().is_message();
    // The time of a kernel for several collectives is not that of any one of them.
    if (!task.operation.is_batched) task.recorded_start = tasks_.back().recorded_start = NAN;
  }

  const TracedStep& step_;
  DeviceStep device_;
  std::vector<double> blocked_{0};  // the time in the first so many of the host's waits
  double unprofiled_share_ = 1;     // of the host's working time
  std::vector<Piece> pieces_;
  std::vector<int> piece_of_;  // by activity
  std::map<int, const Piece*> last_on_stream_;
  std::vector<Task> tasks_;
  std::vector<int> host_awaits_;
  int syncs_ = 0;
  double host_now_ = 0, implied_by_start_ = 0;
};

}  // namespace

std::vector<Task> infer_device_tasks(const TraceEvents& events, const TracedStep& step) {
  return DeviceTaskBuilder(step, infer_device_waits(events, step)).build();
}

}  // namespace tributary::replay
