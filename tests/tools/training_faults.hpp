#pragma once

#include <map>
#include <string>
#include <vector>

#include <tributary/kernels/bags.hpp>

/// The mistakes that a training step invites, made from outside as its kernels are launched. They are for one rank,
/// under
/// --schedule serial.
namespace training_faults {

using namespace tributary;

struct Allocation {
  char* data;
  Index bytes;
};

inline std::string fault;
inline std::map<std::string, std::vector<Allocation>> allocations;
inline std::vector<char> kept;
inline bool is_timed = false, is_update_next = false, is_swapped = false;

/// Exchanges an allocation's contents with those that are kept, if there are any.
inline void swap_with_kept(const Allocation& own) {
  const Stream stream = ExecutionSpace();
  auto now = download(stream, own.data, own.bytes);
  upload(stream, own.data, kept.empty() ? now : kept);
  kept = std::move(now);
}

/// Takes one use of a repeated id out of the first table's sorted uses.
inline void drop_a_use() {
  const Stream stream = ExecutionSpace();
  for (int slot = 0; slot < 2; ++slot) {
    auto* const held = reinterpret_cast<kernels::Use*>(allocations["tributary::kernels::uses"][slot].data);
    auto* const count = reinterpret_cast<std::uint32_t*>(allocations["tributary::kernels::use_counts"][slot].data);
    auto uses = download(stream, held, download(stream, count, 1).front());
    const auto twin = std::adjacent_find(uses.rbegin(), uses.rend(), [](auto a, auto b) { return a.row == b.row; });
    if (twin == uses.rend()) continue;
    uses.erase(twin.base() - 1);
    upload(stream, held, uses);
    upload(stream, count, {static_cast<std::uint32_t>(uses.size())});
  }
}

inline void on_launch(const char* label, std::uint32_t, std::uint64_t*) {
  const std::string name = label;
  if (!name.starts_with("tributary::train::")) return;
  Kokkos::fence();
  const bool is_lookup = name == "tributary::train::lookup";
  const bool is_update =
      (name.ends_with("sum_pieces") || name.ends_with("update_rows")) && std::exchange(is_update_next, false);
  is_update_next = is_update_next || is_lookup;
  if (fault == "dropped update" && is_lookup) drop_a_use();
  if (fault == "stale gradient") {  // the tables get that of the step before
    const auto& slopes = allocations["tributary::train::input_slopes"].front();
    if (is_update) swap_with_kept(slopes), is_swapped = true;
    if (name == "tributary::train::update_layers" && std::exchange(is_swapped, false)) {
      upload(ExecutionSpace(), slopes.data, kept);
    }
  }
  if (fault == "missing wait") {  // on the clock, a lookup overtakes the update before it
    const auto& tables = allocations["tributary::train::tables"].front();
    if (is_timed && is_update) kept = download(ExecutionSpace(), tables.data, tables.bytes);
    const bool is_over = !is_lookup && std::exchange(is_swapped, false);
    if (is_over || (is_lookup && !kept.empty())) swap_with_kept(tables), is_swapped = !is_over;
  }
}

/// Call it before a case is set up.
inline void arm(const std::string& which) {
  if (which != "dropped update" && which != "stale gradient" && which != "missing wait") return;
  fault = which, allocations.clear(), kept.clear(), is_swapped = false;
  Kokkos::Tools::Experimental::set_begin_parallel_for_callback(on_launch);
  Kokkos::Tools::Experimental::set_allocate_data_callback(
      [](Kokkos::Tools::SpaceHandle, const char* label, const void* data, std::uint64_t bytes) {
        constexpr Index header = sizeof(Kokkos::Impl::SharedAllocationHeader);
        allocations[label].push_back({static_cast<char*>(const_cast<void*>(data)) + header, static_cast<Index>(bytes)});
      });
}

/// Call it as a timed step begins and ends.
inline void set_timed(bool is_on) {
  is_timed = is_on;
  if (fault == "missing wait") kept.clear();
}

}  // namespace training_faults
