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
    constexpr double least = 16;  // an element each way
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

  /// Half of the staging buffer is for each direction, and messages are cut into pieces that fill a half. A round takes
  /// as many pieces as fit. Ranks may end their rounds at different pieces, but all take them in one order, by offset
  /// and then by distance, so the earliest piece that is left is always under way at both its ends.
  void exchange_remote(const Stream& stream, std::span<const Message> sends,
                       std::span<const Message> receives) override {
    require_reserved(0, room());
    const Index half = staging_.size() / 2;
    Index longest = 0, sent = 0, received = 0;
    for (const auto& messages : {sends, receives}) {
      for (const auto& message : messages) longest = std::max(longest, message.bytes);
    }
    const auto finish_round = [&] {
      stream.wait(mpi_uses_staging);
      mpi::exchange(world(), outgoing_, incoming_);
      for (std::size_t i = 0; i < incoming_.size(); ++i) {
        stream.copy(to_device, destinations_[i], static_cast<char*>(incoming_[i].data), incoming_[i].bytes);
      }
      outgoing_.clear(), incoming_.clear(), destinations_.clear();
      sent = received = 0;
    };
    stream.wait_for(staging_free_);
    for (Index offset = 0; offset < longest; offset += half) {
      auto send = sends.begin(), receive = receives.begin();
      while (send != sends.end() || receive != receives.end()) {
        const int out = send == sends.end() ? world().size() : distance(*send, true);
        const int in = receive == receives.end() ? world().size() : distance(*receive, false);
        const Message from = out <= in ? *send++ : Message{}, to = in <= out ? *receive++ : Message{};
        const Index sending = std::clamp<Index>(from.bytes - offset, 0, half);
        const Index receiving = std::clamp<Index>(to.bytes - offset, 0, half);
        if (sent + sending > half || received + receiving > half) finish_round();
        if (sending > 0) {
          outgoing_.push_back({from.peer, staging_.data() + sent, sending});
          stream.copy(to_host, staging_.data() + sent, static_cast<char*>(from.data) + offset, sending);
        }
        if (receiving > 0) {
          incoming_.push_back({to.peer, staging_.data() + half + received, receiving});
          destinations_.push_back(static_cast<char*>(to.data) + offset);
        }
        sent += sending;
        received += receiving;
      }
    }
    finish_round();
    staging_free_.record(stream);
  }

  Index chunk_bytes_;
  Buffer<char> staging_;
  Stream down_ = make_copy_stream("staging");
  Event staging_free_;
  std::array<Event, slots> arrived_, left_;
  std::vector<Message> outgoing_, incoming_;
  std::vector<char*> destinations_;  // of the incoming pieces
};

}  // namespace

std::unique_ptr<Communicator> make_staged_mpi(const World& world, Index chunk_bytes) {
  return std::make_unique<StagedMpi>(world, chunk_bytes);
}

}  // namespace tributary::comm
