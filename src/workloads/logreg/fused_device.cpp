// The fused kernel for GPUs. A few lanes share a row. Each keeps its slice of the row and of the gradient in registers,
// so the loop over rows touches no device memory but the data. The teams stride over all the rows.
#include <algorithm>

#include <tributary/device/runtime.hpp>
#include <tributary/workloads/logreg/pass.hpp>

namespace tributary::logreg {
namespace {

constexpr int team_lanes = 128;
constexpr int most_resident_teams = 8;  // on one multiprocessor
constexpr int longest_slice = 32;       // two such arrays of doubles take half of a thread's 255 registers
constexpr int tile_rows = 8;  // of the team's scratch tile; a larger one would come out of the first-level cache

// Offsets within a row or a team are small, and 64-bit arithmetic on them would cost registers.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)

/// `Slice` elements per lane, loaded `Width` at a time.
template <class Real, int Width, int Slice>
struct SlicedPass {
  using Load = Pack<Real, Width>;
  static constexpr int loads = Slice / Width;
  /// Short slices take several rows at once, to keep enough loads in flight.
  static constexpr int rows_at_once = std::max<int>(1, 128 / (Slice * sizeof(Real)));
  /// What 64K registers hold, with some to each lane for addresses and the exponential.
  static constexpr int resident_teams =
      std::min<int>(most_resident_teams,
                    65536 / team_lanes / (((rows_at_once + 1) * Slice + 4 * rows_at_once) * sizeof(Real) / 4 + 32));

  Pass<Real> pass;
  int lanes;          ///< of one row
  int vector_length;  ///< the lanes that run in step

  /// Sums each of `dots` over a row's lanes. A vector reduction over part of a warp is several times slower than this
  /// exchange through `scratch`.
  KOKKOS_INLINE_FUNCTION void sum_over_lanes(const Team& team, int thread, Real (&dots)[rows_at_once],
                                             Real* scratch) const {
    const auto in_step = Kokkos::ThreadVectorRange(team, vector_length);
    const int spacing = lanes < vector_length ? 1 : vector_length;
    for (int r = 0; r < rows_at_once && spacing > 1; ++r) {
      const Real own = dots[r];
      Kokkos::parallel_reduce(
          in_step, [&](int, Real& sum) { sum = own; }, dots[r]);
    }
    if (lanes == spacing) return;
    Kokkos::parallel_for(in_step, [&](int) {
      for (int r = 0; r < rows_at_once; ++r) scratch[r * team_lanes + thread] = dots[r];
    });
    if (lanes > vector_length) team.team_barrier();
    const Real* const parts = scratch + (thread & -lanes);
    for (int r = 0; r < rows_at_once; ++r) dots[r] = 0;
#pragma unroll 2
    for (int at = 0; at < lanes; at += 2 * spacing) {
      for (int r = 0; r < rows_at_once; ++r)
        dots[r] += parts[r * team_lanes + at] + parts[r * team_lanes + at + spacing];
    }
  }

  KOKKOS_INLINE_FUNCTION void operator()(const Team& team) const {
    int thread = team.team_rank() * vector_length;
    Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, vector_length), [&](int own) { thread += own; });
    const int lane = thread % lanes, groups = team_lanes / lanes, packs = static_cast<int>(pass.cols) / Width;
    auto* const tile = static_cast<double*>(team.team_shmem().get_shmem_aligned(scratch_bytes(), 16));
    auto* const weights = reinterpret_cast<Load*>(tile + tile_rows * team_lanes);
    for (int j = thread; j < lanes * Slice; j += team_lanes) {
      weights[j / Width].at[j % Width] = j < pass.cols ? pass.weights[j] : 0;
    }
    team.team_barrier();

    const Real intercept = pass.intercept != nullptr ? *pass.intercept : 0;
    const int group = thread / lanes;
    const Index team_rows = groups * rows_at_once, step = team_rows * team.league_size();
    Load gradient[loads] = {};
    Real residual_sum = 0;
    LossSum<Real> loss;
    int turn = 0;
    for (Index first = team.league_rank() * team_rows; first < pass.rows; first += step) {
      Load x[rows_at_once][loads];
      Real y[rows_at_once], dots[rows_at_once];
      for (int r = 0; r < rows_at_once; ++r) {
        const Index row = first + r * groups + group;
        const Load* from = reinterpret_cast<const Load*>(pass.features + row * pass.stride) + lane;
        const int left = row < pass.rows ? packs - lane : 0;
        for (int k = 0; k < loads; ++k) x[r][k] = k * lanes < left ? from[k * lanes] : Load{};
        y[r] = row < pass.rows ? pass.labels[row] : -1;
        dots[r] = 0;
      }
      for (int k = 0; k < loads; ++k) {
        const Load weight = weights[k * lanes + lane];
        for (int r = 0; r < rows_at_once; ++r) {
          for (int e = 0; e < Width; ++e) dots[r] += x[r][k].at[e] * weight.at[e];
        }
      }
      // The two halves of the tile take turns, so that one synchronisation a turn is enough.
      sum_over_lanes(team, thread, dots, reinterpret_cast<Real*>(tile) + turn % 2 * rows_at_once * team_lanes);
      for (int r = 0; r < rows_at_once; ++r) {
        const Real residual = y[r] < 0 ? 0 : loss.add(dots[r] + intercept, y[r]);
        residual_sum += residual;
        for (int k = 0; k < loads; ++k) {
          for (int e = 0; e < Width; ++e) gradient[k].at[e] += residual * x[r][k].at[e];
        }
      }
      if (++turn % (LossSum<Real>::capacity / rows_at_once) == 0) loss.total();
    }

#pragma unroll
    for (int first = 0; first < Slice; first += tile_rows) {
      const int batch = Slice - first < tile_rows ? Slice - first : tile_rows;
      team.team_barrier();
      for (int i = 0; i < tile_rows && first + i < Slice; ++i)
        tile[i * team_lanes + thread] = gradient[(first + i) / Width].at[(first + i) % Width];
      add_tile(team, thread, tile, batch, [&](int item, int owner) {
        const int col = ((first + item) / Width * lanes + owner) * Width + (first + item) % Width;
        return col < pass.cols ? 1 + col : -1;
      });
    }
    team.team_barrier();
    tile[thread] = residual_sum;
    tile[team_lanes + thread] = loss.total();
    add_tile(team, thread, tile, 2,
             [&](int item, int owner) { return owner > 0 ? -1 : item * (static_cast<int>(pass.cols) + 1); });
  }

  /// Adds the first `items` rows of the tile, summed over the groups, to the team's slot at `place_of(item, lane)`.
  template <class PlaceOf>
  KOKKOS_INLINE_FUNCTION void add_tile(const Team& team, int thread, const double* tile, int items,
                                       PlaceOf place_of) const {
    team.team_barrier();
    for (int i = thread; i < items * lanes; i += team_lanes) {
      const int item = i / lanes, owner = i % lanes, place = place_of(item, owner);
      if (place < 0) continue;
      double sum = 0;
#pragma unroll 8
      for (int at = owner; at < team_lanes; at += lanes) sum += tile[item * team_lanes + at];
      // No other lane adds here, so the order is fixed; the atomic only saves the wait for a load.
      Kokkos::atomic_add(pass.partials + team.league_rank() * (pass.cols + 2) + place, sum);
    }
  }

  KOKKOS_INLINE_FUNCTION int scratch_bytes() const {
    return tile_rows * team_lanes * sizeof(double) + lanes * Slice * sizeof(Real);
  }

  Index queue(const Stream& stream) const {
    const Index team_rows = team_lanes / lanes * rows_at_once, turns = (pass.rows + team_rows - 1) / team_rows;
    const Index league = std::min({turns, pass.slots, Index{resident_teams} * device::properties().multiprocessors});
    Kokkos::TeamPolicy<ExecutionSpace, Kokkos::LaunchBounds<team_lanes, resident_teams>> policy(
        stream.instance().space, league, team_lanes / vector_length, vector_length);
    launch(stream, fused_label, policy.set_scratch_size(0, Kokkos::PerTeam(scratch_bytes() + 16)), *this);
    return league;
  }
};

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

/// For rows too long for a team's registers, which are therefore read twice. A team takes several rows at a time, so
/// that its running gradient costs little traffic beside them.
template <class Real>
Index run_wide(const Stream& stream, const Pass<Real>& pass) {
  constexpr int threads = 256, at_once = 16;
  const Index league =
      std::min({(pass.rows + at_once - 1) / at_once, pass.slots, Index{4} * device::properties().multiprocessors});
  launch(
      stream, fused_label, Teams(stream.instance().space, league, threads), KOKKOS_LAMBDA(const Team& team) {
        double* const partials = pass.partials + team.league_rank() * (pass.cols + 2);
        LossSum<Real> loss;
        double residual_sum = 0;
        for (Index first = Index{team.league_rank()} * at_once; first < pass.rows; first += league * at_once) {
          const Real* const x = pass.features + first * pass.stride;
          const Index count = pass.rows - first;
          Real rows[at_once] = {};  // this thread's share of each dot product, then each residual
          for (Index j = team.team_rank(); j < pass.cols; j += threads) {
            for (int r = 0; r < at_once; ++r) rows[r] += (r < count ? x[r * pass.stride + j] : 0) * pass.weights[j];
          }
#pragma unroll
          for (int r = 0; r < at_once; ++r) {
            team.team_reduce(Kokkos::Sum<Real>(rows[r]));
            const Real z = rows[r] + (pass.intercept != nullptr ? *pass.intercept : 0);
            rows[r] = r < count ? loss.add(z, pass.labels[first + r]) : 0;
            residual_sum += rows[r];
          }
          loss.total();
          for (Index j = team.team_rank(); j < pass.cols; j += threads) {
            Real sum = 0;
            for (int r = 0; r < at_once; ++r) sum += rows[r] * (r < count ? x[r * pass.stride + j] : 0);
            partials[1 + j] += sum;
          }
        }
        if (team.team_rank() != 0) return;
        partials[0] += residual_sum;
        partials[pass.cols + 1] += loss.total();
      });
  return league;
}

/// Takes the first kernel whose slices are long enough.
template <class Real, int Width, int Slice = 4>
Index run_shortest(const Stream& stream, const Pass<Real>& pass, int lanes, Index slice) {
  if (slice <= Slice) return SlicedPass<Real, Width, Slice>{pass, lanes, device::properties().lanes}.queue(stream);
  if constexpr (Slice < longest_slice) {
    // Twenty doubles would let one more team be resident than twenty-four do, but leave it too few registers.
    constexpr int step = Slice == 16 && sizeof(Real) == sizeof(double) ? 8 : 4;
    return run_shortest<Real, Width, Slice + step>(stream, pass, lanes, slice);
  } else {
    return run_wide(stream, pass);
  }
}

template <class Real, int Width>
Index run_sliced(const Stream& stream, const Pass<Real>& pass) {
  // Every lane of a row repeats its exponential, so a row gets few lanes. But with longer slices than these, too
  // few teams are resident to keep memory busy.
  constexpr int wanted_slice = Width > 1 ? 16 : 24;
  const auto slice_for = [&](int lanes) { return (pass.cols / Width + lanes - 1) / lanes * Width; };
  int lanes = 1;
  while (lanes < team_lanes && slice_for(lanes) > wanted_slice) lanes *= 2;
  // Loads of single elements leave no time for the barrier that a row needs once its lanes no longer run in step.
  if (const int in_step = device::properties().lanes;
      Width == 1 && lanes > in_step && slice_for(in_step) <= longest_slice)
    lanes = in_step;
  return run_shortest<Real, Width>(stream, pass, lanes, slice_for(lanes));
}

}  // namespace

Index most_slots() {
  return Index{most_resident_teams} * device::properties().multiprocessors;
}

template <class Real>
Index run_pass(const Stream& stream, const Pass<Real>& pass) {
  if (is_packed(pass.features, pass.cols, pass.stride)) return run_sliced<Real, 16 / sizeof(Real)>(stream, pass);
  return run_sliced<Real, 1>(stream, pass);
}
template Index run_pass(const Stream&, const Pass<float>&);
template Index run_pass(const Stream&, const Pass<double>&);

}  // namespace tributary::logreg
