#include <algorithm>
#include <array>
#include <limits>

#include <tributary/comm/mpi_calls.hpp>
#include <tributary/device/activity.hpp>

namespace tributary::comm {
namespace {

constexpr const char* to_host = "tributary::comm::to_host";
constexpr const char* to_device = "tributary::comm::to_device";
constexpr const char* mpi_uses_staging = "tributary::comm: MPI uses the staging buffer next";

// One chunk arrives, one is reduced and one leaves; the fourth absorbs their uneven pace.
constexpr Index slots = 4;

class StagedMpi final : public Communicator {
 public:
  StagedMpi(const World& world, Index chunk_bytes) : Communicator(world), chunk_bytes_(chunk_bytes / 8 * 8) {}

  double staging_bytes(double bytes) const override {
    const double least = 16.0 * world().size();  // an exchange needs a part for each message
    return std::max(least, chunk_bytes_ > 0 ? static_cast<double>(slots * chunk_bytes_) : bytes);
  }

  void reserve(Index bytes) override {
    const auto size = static_cast<Index>(staging_bytes(static_cast<double>(bytes)));
    if (size > staging_.size()) staging_ = {"tributary::comm::staging", size, Memory::pinned};
  }

  void all_reduce(const Stream& stream, const void* from, void* to, Index count, Type type,
                  Reduction reduction) override {
    const device::Operation operation(stream, "tributary::comm::all_reduce");
    pass_through(stream, static_cast<const char*>(from), static_cast<char*>(to), count * size_of(type),
                 [&](char* chunk, Index bytes) {
                   mpi::all_reduce(world(), chunk, chunk, bytes / size_of(type), type, reduction);
                 });
    if (reduction == Reduction::avg) mpi::finish_average(stream, to, count, type, world().size());
  }

  void broadcast(const Stream& stream, void* data, Index bytes) override {
    const device::Operation operation(stream, "tributary::comm::broadcast");
    auto* const own = static_cast<char*>(data);
    pass_through(stream, world().is_root() ? own : nullptr, world().is_root() ? nullptr : own, bytes,
                 [&](char* chunk, Index length) { mpi::broadcast(world(), chunk, length); });
  }

 private:
  /// A ring of chunks takes messages of any length.
  Index room() const {
    return staging_.size() == 0 ? -1 : chunk_bytes_ > 0 ? std::numeric_limits<Index>::max() : staging_.size();
  }

  /// Brings `from` to the host chunk by chunk, lets `call` change each, and takes them to `to`. Either may be null.
  template <class Call>
  void pass_through(const Stream& stream, const char* from, char* to, Index bytes, Call call) {
    const Index chunk = chunk_bytes_ > 0 ? chunk_bytes_ : staging_.size();
    require_reserved(bytes, room());
    stream.wait_for(staging_free_);
    if (bytes <= chunk) {
      if (from != nullptr) stream.copy(to_host, staging_.data(), from, bytes);
      stream.wait(mpi_uses_staging);
      call(staging_.data(), bytes);
      if (to != nullptr) stream.copy(to_device, to, staging_.data(), bytes);
      staging_free_.record(stream);
      return;
    }
    staging_free_.record(stream);
    down_.wait_for(staging_free_);
    const Index chunks = (bytes + chunk - 1) / chunk;
    const auto slot_of = [&](Index i) { return staging_.data() + i % slots * chunk; };
    const auto length_of = [&](Index i) { return std::min(chunk, bytes - i * chunk); };
    for (Index i = 0, fetched = 0; i < chunks; ++i) {
      for (; fetched < std::min(chunks, i + slots - 1); ++fetched) {
        down_.wait_for(left_[fetched % slots]);
        if (from != nullptr) down_.copy(to_host, slot_of(fetched), from + fetched * chunk, length_of(fetched));
        arrived_[fetched % slots].record(down_);
      }
      arrived_[i % slots].wait(mpi_uses_staging);
      call(slot_of(i), length_of(i));
      if (to != nullptr) stream.copy(to_device, to + i * chunk, slot_of(i), length_of(i));
      left_[i % slots].record(stream);
    }
    staging_free_.record(stream);
  }

  /// In rounds, in which every message has an equal part of the staging buffer. Both ends know that part's size.
  void exchange_remote(const Stream& stream, std::span<const Message> sends,
                       std::span<const Message> receives) override {
    require_reserved(0, room());
    const Index part = staging_.size() / (Index{2} * (world().size() - 1));
    stream.wait_for(staging_free_);
    for (Index done = 0;; done += part) {
      char* next = staging_.data();
      const auto stage = [&](std::span<const Message> messages, std::vector<Message>& staged, auto then) {
        staged.clear();
        for (const auto& message : messages) {
          if (message.bytes <= done) continue;
          staged.push_back({message.peer, next, std::min(part, message.bytes - done)});
          then(static_cast<char*>(message.data) + done, next, staged.back().bytes);
          next += part;
        }
      };
      stage(sends, outgoing_,
            [&](char* device, char* host, Index bytes) { stream.copy(to_host, host, device, bytes); });
      char* const arrivals = next;
      stage(receives, incoming_, [](char*, char*, Index) {});
      if (outgoing_.empty() && incoming_.empty()) break;
      stream.wait(mpi_uses_staging);
      mpi::exchange(world(), outgoing_, incoming_);
      next = arrivals;
      stage(receives, incoming_,
            [&](char* device, char* host, Index bytes) { stream.copy(to_device, device, host, bytes); });
    }
    staging_free_.record(stream);
  }

  Index chunk_bytes_;
  Buffer<char> staging_;
  Stream down_ = make_copy_stream("staging");
  Event staging_free_;
  std::array<Event, slots> arrived_, left_;
  std::vector<Message> outgoing_, incoming_;
};

}  // namespace

std::unique_ptr<Communicator> make_staged_mpi(const World& world, Index chunk_bytes) {
  return std::make_unique<StagedMpi>(world, chunk_bytes);
}

}  // namespace tributary::comm
