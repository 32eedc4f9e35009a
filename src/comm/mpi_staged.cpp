#include <algorithm>
#include <array>
#include <limits>

#include <tributary/comm/mpi_calls.hpp>
#include <tributary/comm/transport.hpp>
#include <tributary/device/activity.hpp>

namespace tributary::comm {
namespace {

constexpr const char* to_host = "tributary::comm::to_host";
constexpr const char* to_device = "tributary::comm::to_device";
constexpr const char* mpi_uses_staging = "tributary::comm: MPI uses the staging buffer next";

// One chunk arrives, one is reduced and one leaves; the fourth absorbs their uneven pace.
constexpr Index slots = 4;
// A slot holds up to so many whole chunks. Beyond that, the pieces of its parts get shorter.
constexpr Index most_chunks_in_slot = 8;

/// Whether the result replaces the input in the staging buffer.
bool is_staged_in_place(const Collective& call) {
  using Kind = Collective::Kind;
  return call.kind == Kind::all_reduce || call.kind == Kind::broadcast;
}

/// The most parts that any of `ranks` stages.
Index staged_parts(const Collective& call, int ranks) {
  return is_staged_in_place(call) ? 1 : call.parts_sent(call.root, ranks) + call.parts_received(call.root, ranks);
}

/// What a rank gives to itself unchanged, as the numbers of that part among those sent and received.
struct OwnPart {
  OwnPart() = default;
  OwnPart(const Collective& call, int rank, int ranks) {
    const int parts_sent = call.parts_sent(rank, ranks), parts_received = call.parts_received(rank, ranks);
    if (call.reduces() || call.kind == Collective::Kind::ring || parts_sent == 0 || parts_received == 0) return;
    sent = parts_sent > 1 ? rank : 0, received = parts_received > 1 ? rank : 0;
    is_shared = call.kind == Collective::Kind::all_gather || call.kind == Collective::Kind::broadcast;
  }

  int sent = -1, received = -1;
  bool is_shared = false;  ///< with other ranks, so that it must still go to the host
};

/// The `piece` of a `part`, counted from that part's start.
Share clipped(Share part, Share piece) {
  return {part.first + piece.first, std::clamp<Index>(part.count - piece.first, 0, piece.count)};
}

class StagedMpi final : public Transport {
 public:
  StagedMpi(const World& world, Index chunk_bytes) : Transport(world), chunk_bytes_(chunk_bytes / 8 * 8) {}

  double staging_bytes(double bytes) const override {
    constexpr double least = 16;  // an element each way
    return std::max(least, chunk_bytes_ > 0 ? static_cast<double>(slots * chunk_bytes_) : bytes);
  }

  double staging_for(const Collective& call) const override {
    const Index parts = staged_parts(call, world().size());
    if (chunk_bytes_ == 0) return staging_bytes(static_cast<double>(parts) * static_cast<double>(call.part_bytes()));
    const Index slot = std::min(parts * best_piece(call), most_chunks_in_slot * chunk_bytes_);
    return static_cast<double>(slots * std::max({slot, chunk_bytes_, 16 * parts}));
  }

  void reserve(Index bytes) override { grow(staging_bytes(static_cast<double>(bytes))); }

  void reserve_for(const Collective& call) override {
    grow(staging_for(call));
    packed_sends_.reserve(call.sends.size()), packed_receives_.reserve(call.receives.size());
  }

  /// Brings the same piece of every part to the host, lets MPI work on those, and takes its results back. The copies
  /// of one chunk overlap MPI's work on another. Where there are several, a rank's own part stays on the device.
  void run(const Stream& stream, const Collective& call) override {
    validate(call);
    const device::Operation operation(stream, call.label());
    const Index length = piece_length(call);
    stream.wait_for(staging_free_);
    if (call.count <= length) {
      fetch(stream, call, {0, call.count}, staging_.data(), {});
      stream.wait(mpi_uses_staging);
      deliver(stream, call, {0, call.count}, staging_.data(), {});
    } else {
      staging_free_.record(stream);
      down_.wait_for(staging_free_);
      const OwnPart own(call, world().rank(), world().size());
      if (own.sent >= 0) {
        const Share from = call.sent(own.sent), to = call.received(own.received);
        const Index element = size_of(call.type);
        stream.copy("tributary::comm::own_share", static_cast<char*>(call.to) + to.first * element,
                    static_cast<const char*>(call.from) + from.first * element, to.count * element);
      }
      const Index chunks = (call.count + length - 1) / length;
      const auto slot_of = [&](Index i) { return staging_.data() + i % slots * (staging_.size() / slots); };
      const auto piece_of = [&](Index i) { return Share{i * length, std::min(length, call.count - i * length)}; };
      for (Index i = 0, fetched = 0; i < chunks; ++i) {
        for (; fetched < std::min(chunks, i + slots - 1); ++fetched) {
          down_.wait_for(left_[fetched % slots]);
          fetch(down_, call, piece_of(fetched), slot_of(fetched), own);
          arrived_[fetched % slots].record(down_);
        }
        arrived_[i % slots].wait(mpi_uses_staging);
        deliver(stream, call, piece_of(i), slot_of(i), own);
        left_[i % slots].record(stream);
      }
    }
    staging_free_.record(stream);
    if (call.reduction == Reduction::avg && call.reduces() && call.parts_received(world().rank(), world().size()) > 0) {
      mpi::finish_average(stream, call.to, call.count, call.type, world().size());
    }
  }

 private:
  /// A ring of chunks takes messages of any length.
  Index room() const {
    return staging_.size() == 0 ? -1 : chunk_bytes_ > 0 ? std::numeric_limits<Index>::max() : staging_.size();
  }

  void grow(double bytes) {
    const auto size = static_cast<Index>(bytes);
    if (size > staging_.size()) staging_ = {"tributary::comm::staging", size, Memory::pinned};
  }

  /// What one call of MPI works on should stay in the cache, with the temporaries of a reduction. A short
  /// part still fills the ring. Neither may make pieces too short to hide each call's latency.
  Index best_piece(const Collective& call) const {
    const int ranks = world().size();
    const Index parts = std::max({call.parts_sent(call.root, ranks), call.parts_received(call.root, ranks), 1});
    const Index cached = std::max(chunk_bytes_ * (call.reduces() ? 1 : 2) / parts, chunk_bytes_ / 16);
    const Index filling = std::max((call.part_bytes() / slots + 15) / 16 * 16, chunk_bytes_ / 4);
    return std::max<Index>(std::min({cached, filling, chunk_bytes_}) / 8 * 8, 8);
  }

  /// The elements of each part in a chunk, on which all ranks agree.
  Index piece_length(const Collective& call) const {
    const Index parts = staged_parts(call, world().size());
    require_reserved(parts * call.part_bytes(), room());
    if (chunk_bytes_ == 0) return call.count;
    require_reserved(slots * parts * 8, staging_.size());
    return std::min(best_piece(call), staging_.size() / slots / parts) / 8 * 8 / size_of(call.type);
  }

  /// Calls `copy(place in the slot, place in the buffer, bytes)` for the `piece` of each of `parts` but the `skipped`.
  template <class Part, class Copy>
  static void for_pieces(const Collective& call, int parts, int skipped, Share piece, Part part, Copy copy) {
    const Index element = size_of(call.type);
    if (piece.count == call.count && call.kind != Collective::Kind::uneven)
      return copy(0, 0, parts * call.part_bytes());
    for (int i = 0; i < parts; ++i) {
      const Share own = clipped((call.*part)(i), piece);
      if (own.count > 0 && i != skipped) copy(i * piece.count * element, own.first * element, own.count * element);
    }
  }

  /// Where a chunk's input and its results lie in a slot. MPI gathers to all in place, which saves it a copy.
  std::pair<char*, char*> sides_of(const Collective& call, Share piece, char* slot) const {
    const Index bytes = piece.count * size_of(call.type);
    if (call.kind == Collective::Kind::all_gather && chunk_bytes_ > 0) return {slot + world().rank() * bytes, slot};
    return {slot, slot + (is_staged_in_place(call) ? 0 : call.parts_sent(world().rank(), world().size()) * bytes)};
  }

  void fetch(const Stream& stream, const Collective& call, Share piece, char* slot, OwnPart own) const {
    char* const input = sides_of(call, piece, slot).first;
    for_pieces(call, call.parts_sent(world().rank(), world().size()), own.is_shared ? -1 : own.sent, piece,
               &Collective::sent, [&](Index staged, Index at, Index bytes) {
                 stream.copy(to_host, input + staged, static_cast<const char*>(call.from) + at, bytes);
               });
  }

  /// Runs MPI on a chunk that has arrived, and queues the copies of its results.
  void deliver(const Stream& stream, const Collective& call, Share piece, char* slot, OwnPart own) {
    const int rank = world().rank(), ranks = world().size();
    const auto sides = sides_of(call, piece, slot);
    char* const results = sides.second;
    const auto pack = [&](std::span<const Share> parts, std::vector<Share>& packed) {
      packed.clear();
      for (const Share& part : parts) packed.push_back({std::ssize(packed) * piece.count, clipped(part, piece).count});
      return std::span<const Share>(packed);
    };
    mpi::run(world(), {call.kind,
                       sides.first,
                       results,
                       piece.count,
                       call.type,
                       call.reduction,
                       call.root,
                       {},
                       pack(call.sends, packed_sends_),
                       pack(call.receives, packed_receives_)});
    for_pieces(call, call.parts_received(rank, ranks), own.received, piece, &Collective::received,
               [&](Index staged, Index at, Index bytes) {
                 stream.copy(to_device, static_cast<char*>(call.to) + at, results + staged, bytes);
               });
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
  std::vector<Share> packed_sends_, packed_receives_;
  std::vector<Message> outgoing_, incoming_;
  std::vector<char*> destinations_;  // of the incoming pieces
};

}  // namespace

std::unique_ptr<Communicator> make_staged_mpi(const World& world, Index chunk_bytes) {
  return std::make_unique<StagedMpi>(world, chunk_bytes);
}

}  // namespace tributary::comm
