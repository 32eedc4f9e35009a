#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <tributary/device/stream.hpp>

namespace tributary::device {

/// Work that was queued once, and is queued again with a single launch. Each back end defines it.
class Graph {
 public:
  /// Whether this back end has graphs.
  static bool exists();
  /// Whether it has, and what is queued on `stream` now could go into one.
  static bool can_capture(const Stream& stream);

  /// Captures, and does not run, what `queue` puts on `streams`. It must neither wait nor allocate, and every event
  /// that it makes a stream wait for must be new or recorded within it.
  Graph(const std::vector<Stream>& streams, const std::function<void()>& queue);

  /// Queues all of that work on `stream`.
  void launch(const Stream& stream, const char* label) const;

 private:
  std::shared_ptr<void> executable_;
};

}  // namespace tributary::device
