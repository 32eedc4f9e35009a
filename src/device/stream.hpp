#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace tributary {

using Index = std::int64_t;

namespace device {
struct Instance;
class Worker;
}  // namespace device

class Event;

/// A handle to an execution-space instance. Work queued on one stream runs in order; streams run side by side.
///
/// Host kernels block their caller, so a stream that has host threads of its own also has a thread that feeds them.
/// All work therefore goes through `submit`. One host thread drives all streams. Every label and reason must be a
/// string that outlives the program's use of it, such as a literal.
class Stream {
 public:
  /// Wraps the caller's own instance of Kokkos::DefaultExecutionSpace.
  template <class Space, class = typename Space::execution_space>
  Stream(const Space& instance);

  const device::Instance& instance() const { return *instance_; }
  const std::string& name() const { return *name_; }

  /// False where queuing work runs it, so that nothing overlaps.
  bool is_asynchronous() const;

  /// Calls `task`, which launches work on `instance()`, in this stream's order. It must capture by value.
  template <class Task>
  void submit(Task task) const {
    worker_ ? hand_over(std::move(task)) : task();
  }

  /// Queues a copy between any two kinds of memory.
  template <class T>
  void copy(const char* label, T* to, const T* from, Index count) const {
    copy_bytes(label, to, from, count * sizeof(T));
  }
  template <class T>
  void zero(T* to, Index count) const {
    set_bytes(to, 0, count * sizeof(T));
  }
  /// Queues a fill with ones, which is a NaN in every floating-point type.
  template <class T>
  void poison(T* to, Index count) const {
    set_bytes(to, 0xff, count * sizeof(T));
  }

  /// Makes later work here wait for what `event` marks now. The host does not wait.
  void wait_for(const Event& event) const;

  /// Blocks the host until all queued work is done. Profilers and deadline messages show `reason`.
  void wait(const char* reason) const;

 private:
  friend std::vector<Stream> make_streams(const std::vector<std::pair<std::string, int>>& weights);
  friend Stream make_copy_stream(const std::string& name);
  friend Stream urgent_in_place_of(const Stream& stream, int lane);
  Stream(const device::Instance& instance, const std::string& name, bool with_worker);

  void hand_over(std::function<void()> task) const;
  void copy_bytes(const char* label, void* to, const void* from, std::size_t bytes) const;
  void set_bytes(void* to, int byte, std::size_t bytes) const;

  std::shared_ptr<const device::Instance> instance_;
  std::shared_ptr<const std::string> name_;
  std::shared_ptr<device::Worker> worker_;
};

/// New streams with these names. Host threads are shared out by weight; where there are fewer threads than streams,
/// the streams take turns on all of them.
std::vector<Stream> make_streams(const std::vector<std::pair<std::string, int>>& weights);

/// `count` new streams of equal weight.
std::vector<Stream> make_streams(Index count);

/// A new stream for copies alone, which takes no host threads from the others.
Stream make_copy_stream(const std::string& name);

/// On CUDA and HIP, the stream of this `lane` whose kernels go ahead of those of ordinary ones; elsewhere, `stream`.
Stream urgent_in_place_of(const Stream& stream, int lane);

/// A point in a stream's work. One that was never recorded has already passed. Each back end defines it.
class Event {
 public:
  enum class Clock { off, on };
  explicit Event(Clock clock = Clock::off);
  Event(Event&&) noexcept;
  Event& operator=(Event&&) noexcept;
  ~Event();

  /// Moves the event to the end of what `stream` holds now. Earlier waits keep the point that they saw.
  void record(const Stream& stream);

  /// Blocks the host until the event has passed.
  void wait(const char* reason) const;

  /// Both events must have their clocks on, and have passed.
  double seconds_since(const Event& origin) const;

 private:
  friend class Stream;
  void hold(const Stream& stream) const;
  void block() const;

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tributary
