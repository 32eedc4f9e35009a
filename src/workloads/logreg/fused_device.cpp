// The fused kernel for GPUs. A few lanes share a row. Each keeps its slice of the row and of the gradient in registers,
// so the loop over rows touches no device memory but the data. The teams stride over all the rows.
#include <algorithm>

#include <tributary/device/runtime.hpp>
#include <tributary/workloads/logreg/pass.hpp>

namespace tributary::logreg {
namespace {

constexpr int team_lanes = 128;
constexpr int most_resident_teams = 8;  // on one multiprocessor
constexpr int longest_slice = 32;       // three such arrays of doubles take most of a thread's 255 registers
constexpr int tile_rows = 8;  // of the team's scratch tile; a larger one would come out of the first-level cache

// Offsets within a row or a team are small, and 64-bit arithmetic on them would cost registers.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)

template <int Count, class Real>
KOKKOS_INLINE_FUNCTION Real pairwise_sum(const Real* terms) {
  if constexpr (Count > 1) {
    return pairwise_sum<Count / 2>(terms) + pairwise_sum<Count / 2>(terms + Count / 2);
  } else {
    return *terms;
  }
}

/// A group of `Lanes` lanes shares a row, with `Slice` elements to each, loaded `Width` at a time. All three are
/// constants so that a load needs no arithmetic for its address.
template <class Real, int Width, int Lanes, int Slice>
struct SlicedPass {
  using Load = Pack<Real, Width>;
  static constexpr int loads = Slice / Width, groups = team_lanes / Lanes;
  /// A group takes several rows at once, to keep enough loads in flight.
  static constexpr int rows_at_once = std::clamp<int>((256 / sizeof(Real) + Slice / 2) / Slice, 2, 8);
  /// Those rows are dealt round the lanes, so that each exponential is computed once.
  static constexpr int own_rows = (rows_at_once + Lanes - 1) / Lanes;
  /// What 64K registers hold, with some to each lane for addresses and the exponential.
  static constexpr int resident_teams = std::min<int>(
      most_resident_teams, 65536 / team_lanes / (((rows_at_once + 1) * Slice + own_rows + 14) * sizeof(Real) / 4 + 30));
  /// Odd, so that lanes which sum different rows read different banks.
  static constexpr int pitch = team_lanes + 1;

  static constexpr int weight_bytes = Lanes * Slice * sizeof(Real);
  static constexpr int scratch_bytes = weight_bytes + std::max(tile_rows * team_lanes * sizeof(double),
                                                               (rows_at_once + own_rows) * pitch * sizeof(Real));

  Pass<Real> pass;
  int vector_length;  ///< the lanes that run in step

  /// Runs `write` on every lane, and returns once the whole group can read what it left in scratch memory.
  template <class Write>
  KOKKOS_INLINE_FUNCTION void publish(const Team& team, Write write) const {
    Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, vector_length), [&](int) { write(); });
    if (Lanes > vector_length) team.team_barrier();
  }

  /// Turns each lane's part of the rows' dot products into the rows' residuals, which `residual_of(i, dot)` gives for
  /// the lane's own rows. A vector reduction over part of a warp is several times slower than this exchange.
  template <class ResidualOf>
  KOKKOS_INLINE_FUNCTION void exchange(const Team& team, int thread, Real (&rows)[rows_at_once], Real* parts,
                                       ResidualOf residual_of) const {
    publish(team, [&] {
      for (int r = 0; r < rows_at_once; ++r) parts[r * pitch + thread] = rows[r];
    });
    Real* const residuals = parts + rows_at_once * pitch;
    const int lane = thread % Lanes, leader = thread - lane;
    publish(team, [&] {
      for (int i = 0; i < own_rows && i * Lanes + lane < rows_at_once; ++i) {
        const Real* const own = parts + (i * Lanes + lane) * pitch + leader;
        residuals[i * pitch + thread] = residual_of(i, pairwise_sum<Lanes>(own));
      }
    });
    for (int r = 0; r < rows_at_once; ++r) rows[r] = residuals[r / Lanes * pitch + leader + r % Lanes];
  }

  KOKKOS_INLINE_FUNCTION void operator()(const Team& team) const {
    int thread = team.team_rank() * vector_length;
    Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, vector_length), [&](int own) { thread += own; });
    const int lane = thread % Lanes, group = thread / Lanes, packs = static_cast<int>(pass.cols) / Width;
    auto* const weights = static_cast<Load*>(team.team_shmem().get_shmem_aligned(int{scratch_bytes}, 16));
    void* const tile = weights + Lanes * loads;
    for (int j = thread; j < Lanes * Slice; j += team_lanes) {
      weights[j / Width].at[j % Width] = j < pass.cols ? pass.weights[j] : 0;
    }
    team.team_barrier();

    constexpr int team_rows = groups * rows_at_once;
    const Real intercept = pass.intercept != nullptr ? *pass.intercept : 0;
    Load gradient[loads] = {}, x[rows_at_once][loads] = {};  // beyond the last column, x stays zero
    Real residual_sum = 0;
    LossSum<Real> loss;
    int turn = 0;
    for (Index first = Index{team.league_rank()} * team_rows; first < pass.rows;
         first += Index{team.league_size()} * team_rows) {
      // Beyond the last row, that one is read again, and gets no residual.
      const int last = pass.rows - first < team_rows ? static_cast<int>(pass.rows - first) - 1 : team_rows - 1;
      const Real* const features = pass.features + first * pass.stride;
      for (int r = 0; r < rows_at_once; ++r) {
        const int row = r * groups + group < last ? r * groups + group : last;
        const Load* from = reinterpret_cast<const Load*>(features + row * pass.stride) + lane;
        for (int k = 0; k < loads; ++k) {
          if (k * Lanes < packs - lane) x[r][k] = from[k * Lanes];
        }
      }
      Real y[own_rows], rows[rows_at_once] = {};
      for (int i = 0; i < own_rows; ++i) {
        const int row = (i * Lanes + lane) * groups + group;
        y[i] = row <= last ? pass.labels[first + row] : -1;
      }
      for (int k = 0; k < loads; ++k) {
        const Load weight = weights[k * Lanes + lane];
        for (int r = 0; r < rows_at_once; ++r) {
          for (int e = 0; e < Width; ++e) rows[r] += x[r][k].at[e] * weight.at[e];
        }
      }
      exchange(team, thread, rows, static_cast<Real*>(tile), [&](int i, Real dot) {
        const Real residual = y[i] < 0 ? 0 : loss.add(dot + intercept, y[i]);
        residual_sum += residual;
        return residual;
      });
      for (int r = 0; r < rows_at_once; ++r) {
        for (int k = 0; k < loads; ++k) {
          for (int e = 0; e < Width; ++e) gradient[k].at[e] += rows[r] * x[r][k].at[e];
        }
      }
      if (++turn % (LossSum<Real>::capacity / own_rows) == 0) loss.total();
    }
    add_to_slot(team, thread, static_cast<double*>(tile), gradient, residual_sum, loss.total());
  }

  /// Sums what the lanes hold over the groups, through `tile`.
  KOKKOS_INLINE_FUNCTION void add_to_slot(const Team& team, int thread, double* tile, const Load (&gradient)[loads],
                                          double residual_sum, double loss) const {
    double* const slot = pass.partials + team.league_rank() * (pass.cols + 2);
    const auto add = [&](Index place, int item, int from, int step) {
      double sum = 0;
#pragma unroll 8
      for (int at = from; at < team_lanes; at += step) sum += tile[item * team_lanes + at];
      // No other lane adds here, so the order is fixed; the atomic only saves the wait for a load.
      Kokkos::atomic_add(slot + place, sum);
    };
#pragma unroll
    for (int first = 0; first < Slice; first += tile_rows) {
      const int items = Slice - first < tile_rows ? Slice - first : tile_rows;
      team.team_barrier();
      for (int i = 0; i < items; ++i)
        tile[i * team_lanes + thread] = gradient[(first + i) / Width].at[(first + i) % Width];
      team.team_barrier();
      for (int i = thread; i < items * Lanes; i += team_lanes) {
        const int item = i / Lanes, lane = i % Lanes;
        const int col = ((first + item) / Width * Lanes + lane) * Width + (first + item) % Width;
        if (col < pass.cols) add(1 + col, item, lane, Lanes);
      }
    }
    team.team_barrier();
    tile[thread] = residual_sum;
    tile[team_lanes + thread] = loss;
    team.team_barrier();
    if (thread < 2) add(thread * (pass.cols + 1), thread, 0, 1);
  }

  Index queue(const Stream& stream) const {
    const Index team_rows = groups * rows_at_once, turns = (pass.rows + team_rows - 1) / team_rows;
    const Index league = std::min({turns, pass.slots, Index{resident_teams} * device::properties().multiprocessors});
    Kokkos::TeamPolicy<ExecutionSpace, Kokkos::LaunchBounds<team_lanes, resident_teams>> policy(
        stream.instance().space, league, team_lanes / vector_length, vector_length);
    launch(stream, fused_label, policy.set_scratch_size(0, Kokkos::PerTeam(scratch_bytes + 16)), *this);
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

constexpr int slice_after(int slice) {
  return slice < 16 ? slice / 4 * 4 + 4 : slice + 8;
}

/// Takes the first kernel that holds a row. The group grows first, since a narrow one's loads scatter over many cache
/// lines. Then slices grow, but only so far that enough teams stay resident.
template <class Real, int Width, int Lanes = 1, int Slice = 4>
Index run_sliced(const Stream& stream, const Pass<Real>& pass) {
  using Kernel = SlicedPass<Real, Width, Lanes, Slice>;
  if (pass.cols <= Index{Lanes} * Slice) return Kernel{pass, device::properties().lanes}.queue(stream);
  constexpr bool is_wide_enough = Lanes >= 8 && Lanes * sizeof(typename Kernel::Load) >= 64;
  if constexpr (Slice < (Lanes == team_lanes ? longest_slice : is_wide_enough ? 16 : 4)) {
    return run_sliced<Real, Width, Lanes, slice_after(Slice)>(stream, pass);
  } else if constexpr (Lanes < team_lanes) {
    return run_sliced<Real, Width, 2 * Lanes, slice_after(Slice / 2)>(stream, pass);
  } else {
    return run_wide(stream, pass);
  }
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
