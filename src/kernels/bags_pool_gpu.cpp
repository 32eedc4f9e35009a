// Pooling for GPUs. A few neighbouring workers share a bag, each with sixteen bytes of every row. Crews go table by
// table, so that a table's popular rows stay in the cache.
#include <tributary/kernels/bags_pass.hpp>

namespace tributary::kernels {
namespace {

template <class Real, int Width>
struct PoolByLanes {
  static constexpr int workers = 256, resident = 5, scratch_bytes = 16;
  static constexpr int in_flight = 4;  // rows, for each worker
  using Unit = Pack<Real, Width>;

  Pooling<Real> p;
  int lane_bits, crews_of_table;

  KOKKOS_INLINE_FUNCTION void operator()(const Team& team) const {
    const Crew<workers> crew(team);
    const int table = crew.number() / crews_of_table, lanes = 1 << lane_bits;
    crew.each([&](int worker) {
      const int bag = crew.number() % crews_of_table * (workers >> lane_bits) + (worker >> lane_bits);
      if (bag >= p.bags) return;
      for (int pack = worker & (lanes - 1); pack < p.width / Width; pack += lanes) {
        reinterpret_cast<Unit*>(p.sum_at(table, bag))[pack] = sum_of(table, p.bag_at(table, bag), pack);
      }
    });
  }

  /// The ids are loaded a turn ahead of their rows.
  KOKKOS_FORCEINLINE_FUNCTION Unit sum_of(int table, const Id* bag, int pack) const {
    const Unit* const column = reinterpret_cast<const Unit*>(p.tables + Index{table} * p.height * p.width) + pack;
    const auto packs = static_cast<std::uint32_t>(p.width / Width);
    Unit sum{};
    Id ids[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) ids[i] = i < p.length ? bag[i] : -1;
#pragma unroll 1
    for (int next = in_flight; next < p.length + in_flight; next += in_flight) {
      Unit terms[in_flight] = {};
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const std::uint32_t row = row_of_id(ids[i], p.first_id, p.height);
        if (row != no_row) terms[i] = column[std::uint64_t{row} * packs];
        ids[i] = next + i < p.length ? bag[next + i] : -1;
      }
#pragma unroll
      for (int i = 0; i < in_flight; ++i) add_pack(sum, terms[i]);
    }
    return sum;
  }
};

template <class Real, int Width>
void pool_in_packs(const Stream& stream, const Pooling<Real>& p) {
  using Kernel = PoolByLanes<Real, Width>;
  const int lane_bits = lane_bits_for(p.width / Width), crews = in_units(p.bags, Kernel::workers >> lane_bits);
  launch_crews(stream, pool_label, Index{p.table_count} * crews, Kernel{p, lane_bits, crews});
}

}  // namespace

template <class Real>
void pool_for_gpus(const Stream& stream, const Pooling<Real>& p) {
  const bool has_packs = is_packed(p.tables, p.width, p.width) && is_packed(p.pooled, p.width, p.pooled_step);
  has_packs ? pool_in_packs<Real, 16 / sizeof(Real)>(stream, p) : pool_in_packs<Real, 1>(stream, p);
}

template void pool_for_gpus(const Stream&, const Pooling<float>&);
template void pool_for_gpus(const Stream&, const Pooling<double>&);

}  // namespace tributary::kernels
