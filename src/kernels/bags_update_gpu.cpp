// The update for GPUs. A few neighbouring workers share a few sorted uses, each with sixteen bytes of every row. They
// update the rows whose runs start among those. Crews go table by table, so that its gradients stay in the cache.
#include <tributary/kernels/bags_pass.hpp>

namespace tributary::kernels {
namespace {

/// How the groups of workers that share a row are numbered within a table.
struct LaneGroups {
  static constexpr int workers = 128;
  int lane_bits, crews_of_table;

  LaneGroups(Index packs, Index groups)
      : lane_bits(lane_bits_for(packs)), crews_of_table(static_cast<int>(in_units(groups, workers >> lane_bits))) {}

  KOKKOS_FORCEINLINE_FUNCTION int lanes() const { return 1 << lane_bits; }
  KOKKOS_FORCEINLINE_FUNCTION int lane_of(int worker) const { return worker & (lanes() - 1); }
  KOKKOS_FORCEINLINE_FUNCTION std::uint32_t group_of(int crew, int worker) const {
    return crew % crews_of_table * (workers >> lane_bits) + (worker >> lane_bits);
  }
};

/// A group to each piece of one level.
template <class Real, int Width>
struct SumPieces {
  static constexpr int workers = LaneGroups::workers, resident = 8, scratch_bytes = 16;
  static constexpr int in_flight = 8, fan = Runs<Real>::fan;
  using Unit = Pack<Real, Width>;

  RowUpdate<Real> update;
  LaneGroups groups;
  int level;

  KOKKOS_INLINE_FUNCTION void operator()(const Team& team) const {
    const Crew<workers> crew(team);
    const auto runs = update.runs_of(crew.number() / groups.crews_of_table);
    crew.each([&](int worker) {
      const std::uint32_t piece = groups.group_of(crew.number(), worker);
      if (piece >= runs.room >> (Runs<Real>::fan_bits * level) || !runs.is_pure(level, piece)) return;
      for (int pack = groups.lane_of(worker); pack < runs.width / Width; pack += groups.lanes()) {
        Unit sum{};
#pragma unroll 1
        for (std::uint32_t first = piece * fan; first < (piece + 1) * fan; first += in_flight) {
          Unit terms[in_flight];
#pragma unroll
          for (int i = 0; i < in_flight; ++i) terms[i] = pack_at<Real, Width>(runs.term_at(level - 1, first + i), pack);
#pragma unroll
          for (int i = 0; i < in_flight; ++i) add_pack(sum, terms[i]);
        }
        reinterpret_cast<Unit*>(runs.partial_at(level, piece))[pack] = sum;
      }
    });
  }
};

template <class Real, int Width, bool IsAdagrad>
struct UpdateByLanes {
  static constexpr int share = 2;            // the uses of a group, whose rows are in flight at once
  static constexpr int terms_in_flight = 4;  // of a longer run
  using Squares = Real[share][LaneGroups::workers];
  static constexpr int workers = LaneGroups::workers, resident = IsAdagrad ? 6 : 8;
  static constexpr int scratch_bytes = IsAdagrad ? scratch_for<Squares> : 16;
  using Unit = Pack<Real, Width>;

  struct Worker {
    std::uint32_t first;
    Use heads[share];  // with no row, for a use that starts no run
    bool goes_on[share];
    Unit rows[share], sums[share];
    Real rates[share];
  };

  RowUpdate<Real> update;
  LaneGroups groups;

  KOKKOS_INLINE_FUNCTION void operator()(const Team& team) const {
    const Crew<workers> crew(team);
    const int table = crew.number() / groups.crews_of_table;
    const auto runs = update.runs_of(table);
    const int packs = runs.width / Width;
    typename Crew<workers>::template Own<Worker> own;
    crew.each([&](int worker) { find_heads(runs, groups.group_of(crew.number(), worker) * share, own[worker]); });
    if constexpr (IsAdagrad) adapt_rates(crew, table, runs, own);
    crew.each([&](int worker) {
      Worker& self = own[worker];
      for (int pack = groups.lane_of(worker); pack < packs; pack += groups.lanes()) {
        if (!IsAdagrad || packs > groups.lanes()) gather(table, runs, pack, self);
#pragma unroll
        for (int i = 0; i < share; ++i) {
          if (self.heads[i].row == no_row) continue;
          const Real rate = IsAdagrad ? self.rates[i] : update.descent.rate;
          for (int j = 0; j < Width; ++j) self.rows[i].at[j] -= rate * self.sums[i].at[j];
          reinterpret_cast<Unit*>(update.row_at(table, self.heads[i].row))[pack] = self.rows[i];
        }
      }
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION static void find_heads(const Runs<Real>& runs, std::uint32_t first, Worker& self) {
    // These loads need not wait for the count, since all of a table's room can be read.
    Use near[share + 2];
#pragma unroll
    for (int i = 0; i < share + 2; ++i) near[i] = runs.uses[lesser(first + i - 1, runs.room - 1)];
#pragma unroll
    for (int i = 0; i < share + 2; ++i) near[i].row = first + i - 1 < runs.count ? near[i].row : no_row;
    self.first = first;
#pragma unroll
    for (int i = 0; i < share; ++i) {
      self.heads[i] = {near[i + 1].row == near[i].row ? no_row : near[i + 1].row, near[i + 1].bag};
      self.goes_on[i] = self.heads[i].row != no_row && near[i + 2].row == near[i + 1].row;
    }
  }

  /// Loads one pack of each head's row, and sums that of its run's gradients.
  KOKKOS_FORCEINLINE_FUNCTION void gather(int table, const Runs<Real>& runs, int pack, Worker& self) const {
#pragma unroll
    for (int i = 0; i < share; ++i) {
      self.rows[i] = self.sums[i] = {};
      if (self.heads[i].row == no_row) continue;
      self.rows[i] = pack_at<Real, Width>(update.row_at(table, self.heads[i].row), pack);
      self.sums[i] = pack_at<Real, Width>(runs.gradient_of(self.heads[i]), pack);
    }
#pragma unroll
    for (int i = 0; i < share; ++i) {
      if (self.goes_on[i]) add_rest(runs, self.heads[i].row, self.first + i + 1, pack, self.sums[i]);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION static void add_rest(const Runs<Real>& runs, std::uint32_t row, std::uint32_t at,
                                                   int pack, Unit& sum) {
    do {
      const Real* from[terms_in_flight];
      Unit terms[terms_in_flight] = {};
      runs.next_terms(row, at, from);
#pragma unroll
      for (int i = 0; i < terms_in_flight; ++i) {
        if (from[i] != nullptr) terms[i] = pack_at<Real, Width>(from[i], pack);
      }
#pragma unroll
      for (int i = 0; i < terms_in_flight; ++i) add_pack(sum, terms[i]);
    } while (runs.use_at(at).row == row);
  }

  /// Each worker reads a row's sum of squares before the barrier, and one writes it after.
  template <class Own>
  KOKKOS_FORCEINLINE_FUNCTION void adapt_rates(const Crew<workers>& crew, int table, const Runs<Real>& runs,
                                               Own& own) const {
    const auto squares = crew.template scratch<Squares>();
    Real* const so_far = update.descent.squares.data() + table * update.height;
    crew.each([&](int worker) {
      Worker& self = own[worker];
      Real sums[share] = {};
#pragma unroll
      for (int i = 0; i < share; ++i) self.rates[i] = self.heads[i].row == no_row ? 0 : so_far[self.heads[i].row];
      for (int pack = groups.lane_of(worker); pack < runs.width / Width; pack += groups.lanes()) {
        gather(table, runs, pack, self);
#pragma unroll
        for (int i = 0; i < share; ++i) {
          for (const Real term : self.sums[i].at) sums[i] += term * term;
        }
      }
#pragma unroll
      for (int i = 0; i < share; ++i) squares(i, worker) = sums[i];
    });
    crew.template barrier<32>();
    crew.each([&](int worker) {
      Worker& self = own[worker];
      const int lane = groups.lane_of(worker);
#pragma unroll
      for (int i = 0; i < share; ++i) {
        if (self.heads[i].row == no_row) continue;
        Real sum = 0;
        for (int other = 0; other < groups.lanes(); ++other) sum += squares(i, worker - lane + other);
        sum = self.rates[i] + sum / runs.width;
        if (lane == 0) so_far[self.heads[i].row] = sum;
        self.rates[i] = update.descent.rate_at(sum);
      }
    });
  }
};

template <class Kernel, class Real>
void launch_update(const Stream& stream, const RowUpdate<Real>& update, Index packs) {
  const LaneGroups groups(packs, in_units(update.first.room, Kernel::share));
  launch_crews(stream, update_label, Index{update.table_count} * groups.crews_of_table, Kernel{update, groups});
}

template <class Real, int Width>
void update_in_packs(const Stream& stream, const RowUpdate<Real>& update) {
  const Index packs = update.first.width / Width;
  for (int level = 1; level <= update.first.levels; ++level) {
    const LaneGroups groups(packs, update.first.room >> (Runs<Real>::fan_bits * level));
    launch_crews(stream, pieces_label, Index{update.table_count} * groups.crews_of_table,
                 SumPieces<Real, Width>{update, groups, level});
  }
  if (update.descent.is_adagrad()) return launch_update<UpdateByLanes<Real, Width, true>>(stream, update, packs);
  launch_update<UpdateByLanes<Real, Width, false>>(stream, update, packs);
}

}  // namespace

template <class Real>
void update_for_gpus(const Stream& stream, const RowUpdate<Real>& update) {
  const auto& runs = update.first;
  const bool has_packs = is_packed(update.tables, runs.width, runs.width) &&
                         is_packed(runs.partials, runs.width, runs.width) &&
                         is_packed(runs.gradients, runs.width, runs.gradient_step);
  has_packs ? update_in_packs<Real, 16 / sizeof(Real)>(stream, update) : update_in_packs<Real, 1>(stream, update);
}

template void update_for_gpus(const Stream&, const RowUpdate<float>&);
template void update_for_gpus(const Stream&, const RowUpdate<double>&);

}  // namespace tributary::kernels
