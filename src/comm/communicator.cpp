#include <tributary/comm/communicator.hpp>

#include <algorithm>
#include <stdexcept>

#include <tributary/device/activity.hpp>
#include <tributary/io/format.hpp>

namespace tributary::comm {

void Communicator::exchange(const Stream& stream, std::span<const Message> sends, std::span<const Message> receives) {
  const device::Operation operation(stream, "tributary::comm::exchange");
  const auto split = [&](std::span<const Message> all, std::vector<Message>& remote, bool is_send) {
    remote.clear();
    for (const auto& message : all) {
      if (message.peer < 0 || message.peer >= world_.size() || message.bytes < 0) {
        throw std::invalid_argument(formatted("tributary::comm: a message of {} bytes for rank {} of {}", message.bytes,
                                              message.peer, world_.size()));
      }
      if (message.bytes > 0) remote.push_back(message);
    }
    std::sort(remote.begin(), remote.end(),
              [&](auto& a, auto& b) { return distance(a, is_send) < distance(b, is_send); });
    const auto twin =
        std::adjacent_find(remote.begin(), remote.end(), [](auto& a, auto& b) { return a.peer == b.peer; });
    if (twin != remote.end()) {
      throw std::invalid_argument(
          formatted("tributary::comm: two messages one way for rank {} in one exchange", twin->peer));
    }
    if (remote.empty() || remote.front().peer != world_.rank()) return Message{};
    const Message own = remote.front();
    remote.erase(remote.begin());
    return own;
  };
  const Message from = split(sends, sends_, true), to = split(receives, receives_, false);
  if (from.bytes != to.bytes) {
    throw std::invalid_argument(
        formatted("tributary::comm: this rank sends itself {} bytes, but receives {}", from.bytes, to.bytes));
  }
  stream.copy("tributary::comm::own_share", static_cast<char*>(to.data), static_cast<char*>(from.data), to.bytes);
  if (!sends_.empty() || !receives_.empty()) exchange_remote(stream, sends_, receives_);
}

void Communicator::require_reserved(Index bytes, Index reserved) {
  if (bytes < 0) throw std::invalid_argument(formatted("tributary::comm: an operation on {} bytes", bytes));
  if (reserved < 0) throw std::invalid_argument("tributary::comm: call reserve before the first operation");
  if (bytes <= reserved) return;
  throw std::invalid_argument(
      formatted("tributary::comm: an operation on {} bytes, but reserve made room for {}", bytes, reserved));
}

#ifndef TRIBUTARY_HAS_NCCL
std::string nccl_version() {
  return "";
}

std::unique_ptr<Communicator> make_nccl(const World&) {
  throw Skip("this build has no NCCL");
}
#endif

}  // namespace tributary::comm
