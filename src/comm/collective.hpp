#pragma once

#include <optional>
#include <span>

#include <tributary/comm/element.hpp>
#include <tributary/comm/world.hpp>

namespace tributary::comm {

/// One operation of all the ranks of a Communicator. Each side is one part, or a part for each rank in their order.
///
/// In place, the shorter side is this rank's part of the longer, or both are the same. The sides of `all_to_all`,
/// `uneven` and `ring` may not overlap.
struct Collective {
  enum class Kind {
    all_reduce,
    all_gather,
    reduce_scatter,
    all_to_all,
    uneven,  ///< all to all, with the parts that `sends` and `receives` give
    broadcast,
    reduce,
    gather,
    scatter,
    ring,  ///< each rank sends to the next
  };

  Kind kind = Kind::all_reduce;
  const void* from = nullptr;
  void* to = nullptr;
  Index count = 0;  ///< the elements of a part; if they are uneven, of the longest that any rank has
  Type type = Type::u8;
  Reduction reduction = Reduction::sum;
  int root = 0;
  std::optional<double> factor = {};  ///< on this rank's terms of a sum; all ranks give one, or none does
  std::span<const Share> sends = {}, receives = {};

  bool reduces() const { return kind == Kind::all_reduce || kind == Kind::reduce_scatter || kind == Kind::reduce; }
  Index part_bytes() const { return count * size_of(type); }

  /// How many parts `rank` of `ranks` gives, and how many it gets.
  int parts_sent(int rank, int ranks) const;
  int parts_received(int rank, int ranks) const;

  /// Where a part lies, in elements.
  Share sent(int part) const { return kind == Kind::uneven ? sends[part] : Share{part * count, count}; }
  Share received(int part) const { return kind == Kind::uneven ? receives[part] : Share{part * count, count}; }

  /// For profilers and the trace.
  const char* label() const;
};

}  // namespace tributary::comm
