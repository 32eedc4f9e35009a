#include <tributary/comm/communicator.hpp>

#include <tributary/device/activity.hpp>

namespace tributary::comm {

void Communicator::exchange(const Stream& stream, std::span<const Message> sends, std::span<const Message> receives) {
  const device::Operation operation(stream, "tributary::comm::exchange");
  const auto split = [&](std::span<const Message> all, std::vector<Message>& remote) {
    Message own;
    remote.clear();
    for (const auto& message : all) {
      if (message.bytes > 0) (message.peer == world_.rank() ? own : remote.emplace_back()) = message;
    }
    return own;
  };
  const Message from = split(sends, sends_), to = split(receives, receives_);
  stream.copy("tributary::comm::own_share", static_cast<char*>(to.data), static_cast<char*>(from.data), to.bytes);
  if (!sends_.empty() || !receives_.empty()) exchange_remote(stream, sends_, receives_);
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
