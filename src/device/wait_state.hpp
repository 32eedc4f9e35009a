#pragma once

#include <atomic>
#include <cstdint>

/// What the watchdog reads. One thread writes it, inline and without a locked instruction, either of which would show
/// in the latency of a short message.
namespace tributary::device::wait_state {

inline std::atomic<const char*> reason = nullptr;
inline std::atomic<std::uint64_t> serial = 0;

/// Returns the reason that held before.
inline const char* change_to(const char* next) {
  serial.store(serial.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  const char* const outer = reason.load(std::memory_order_relaxed);
  reason.store(next, std::memory_order_release);
  return outer;
}

}  // namespace tributary::device::wait_state
