// The fused kernel for GPUs. A few vector lanes share a row. Each keeps its slice of the row and of the gradient in
// registers, so the loop over rows touches no memory but the features. One wave of teams strides over all the rows.
#include <algorithm>
#include <cstdlib>

#include <tributary/device/runtime.hpp>
#include <tributary/workloads/logreg/pass.hpp>

namespace tributary::logreg {
namespace {

constexpr int team_lanes = 128;
constexpr int most_teams_per_multiprocessor = 8;
constexpr int longest_slice = 32;  // two such arrays of doubles take half of a thread's 255 registers
constexpr int sum_batch = 4;       // slice elements that the team adds up at once; more scratch would cost cache

/// `Slice` elements per lane, loaded `Width` at a time.
template <class Real, int Width, int Slice>
struct SlicedPass {
  using Load = Pack<Real, Width>;
  static constexpr int loads = Slice / Width;
  /// Short slices take several rows at once, to keep enough loads in flight.
  static constexpr int rows_at_once = Slice < 16 ? 16 / Slice : 1;
  /// What 64K registers hold, with 40 to a lane for addresses and the exponential.
  static constexpr int resident_teams = std::min<int>(
      most_teams_per_multiprocessor, 65536 / team_lanes / ((rows_at_once + 1) * Slice * sizeof(Real) / 4 + 40));

  Pass<Real> pass;
  int lanes;

  KOKKOS_INLINE_FUNCTION void operator()(const Team& team) const {
    int lane = 0;
    Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, lanes), [&](int own) { lane = own; });
    const int thread = team.team_rank() * lanes + lane, packs = static_cast<int>(pass.cols) / Width;
    auto* const weights = static_cast<Load*>(team.team_shmem().get_shmem_aligned(weight_bytes(), sizeof(Load)));
    auto* const tile = static_cast<double*>(team.team_shmem().get_shmem_aligned(tile_bytes, sizeof(double)));
    for (int j = thread; j < lanes * Slice; j += team_lanes) {
      weights[j / Width].at[j % Width] = j < pass.cols ? pass.weights[j] : 0;
    }
    team.team_barrier();

    const Real intercept = pass.intercept != nullptr ? *pass.intercept : 0;
    const Index team_rows = team.team_size() * rows_at_once, step = team_rows * team.league_size();
    Load gradient[loads] = {};
    Real residual_sum = 0;
    LossSum<Real> loss;
    int pending = 0;
    for (Index first = team.league_rank() * team_rows; first < pass.rows; first += step) {
      Load x[rows_at_once][loads];
      Real y[rows_at_once];
      for (int r = 0; r < rows_at_once; ++r) {
        const Index row = first + r * team.team_size() + team.team_rank();
        const Load* from = reinterpret_cast<const Load*>(pass.features + row * pass.stride) + lane;
        const int left = row < pass.rows ? packs - lane : 0;
        for (int k = 0; k < loads; ++k) x[r][k] = k * lanes < left ? from[k * lanes] : Load{};
        y[r] = row < pass.rows ? pass.labels[row] : -1;
      }
      for (int r = 0; r < rows_at_once; ++r) {
        Real dots[Width] = {}, z = 0;
        for (int k = 0; k < loads; ++k) {
          const Load weight = weights[k * lanes + lane];
          for (int e = 0; e < Width; ++e) dots[e] += x[r][k].at[e] * weight.at[e];
        }
        for (int e = 1; e < Width; ++e) dots[0] += dots[e];
        Kokkos::parallel_reduce(
            Kokkos::ThreadVectorRange(team, lanes), [&](int, Real& sum) { sum = dots[0]; }, z);
        const Real residual = y[r] < 0 ? 0 : loss.add(z + intercept, y[r]);
        residual_sum += residual;
        for (int k = 0; k < loads; ++k) {
          for (int e = 0; e < Width; ++e) gradient[k].at[e] += residual * x[r][k].at[e];
        }
      }
      if ((pending += rows_at_once) % LossSum<Real>::capacity == 0) loss.total();
    }

    // Adds up the tile over the team's rows. One lane adds to each place, so the atomic only saves it the wait.
    double* const partials = pass.partials + team.league_rank() * (pass.cols + 2);
    const auto add_tile = [&](int items, auto place_of) {
      team.team_barrier();
      for (int i = thread; i < items * lanes; i += team_lanes) {
        const int item = i / lanes, owner = i % lanes, place = place_of(item, owner);
        if (place < 0) continue;
        double sum = 0;
        for (int at = owner; at < team_lanes; at += lanes) sum += tile[item * team_lanes + at];
        Kokkos::atomic_add(partials + place, sum);
      }
      team.team_barrier();
    };
#pragma unroll
    for (int first = 0; first < Slice; first += sum_batch) {
      for (int i = 0; i < sum_batch; ++i) {
        tile[i * team_lanes + thread] = gradient[(first + i) / Width].at[(first + i) % Width];
      }
      add_tile(sum_batch, [&](int item, int owner) {
        const int col = ((first + item) / Width * lanes + owner) * Width + (first + item) % Width;
        return col < pass.cols ? 1 + col : -1;
      });
    }
    tile[thread] = residual_sum;
    tile[team_lanes + thread] = loss.total();
    add_tile(2, [&](int item, int owner) { return owner > 0 ? -1 : item * (static_cast<int>(pass.cols) + 1); });
  }

  void queue(const Stream& stream) const {
    const Index team_rows = team_lanes / lanes * rows_at_once;
    const Index league = std::min({(pass.rows + team_rows - 1) / team_rows, pass.slots,
                                   Index{resident_teams} * device::properties().multiprocessors});
    Kokkos::TeamPolicy<ExecutionSpace, Kokkos::LaunchBounds<team_lanes, resident_teams>> policy(
        stream.instance().space, league, team_lanes / lanes, lanes);
    policy.set_scratch_size(0, Kokkos::PerTeam(weight_bytes() + tile_bytes + 2 * sizeof(Pack<Real>)));
    launch(stream, fused_label, policy, *this);
  }

  static constexpr int tile_bytes = sum_batch * team_lanes * sizeof(double);
  KOKKOS_INLINE_FUNCTION int weight_bytes() const { return lanes * Slice * sizeof(Real); }
};

/// For rows too long for the lanes' registers. A team takes a few rows at a time, and finds them in cache when it
/// comes back for the gradient.
template <class Real>
void run_wide(const Stream& stream, const Pass<Real>& pass) {
  constexpr int tile_rows = 2, threads = 256;
  const Index league = std::min({(pass.rows + tile_rows - 1) / tile_rows, pass.slots,
                                 Index{4} * device::properties().multiprocessors});
  launch(
      stream, fused_label, Teams(stream.instance().space, league, threads), KOKKOS_LAMBDA(const Team& team) {
        double* const partials = pass.partials + team.league_rank() * (pass.cols + 2);
        const auto columns = Kokkos::TeamThreadRange(team, pass.cols);
        LossSum<Real> loss;
        double residual_sum = 0;
        for (Index first = team.league_rank() * tile_rows; first < pass.rows; first += league * tile_rows) {
          const Real* x[tile_rows];
          Real residuals[tile_rows];
          for (int r = 0; r < tile_rows; ++r) {
            const bool exists = first + r < pass.rows;
            x[r] = pass.features + (exists ? first + r : first) * pass.stride;
            Real z = 0;
            Kokkos::parallel_reduce(
                columns, [&](Index j, Real& sum) { sum += x[r][j] * pass.weights[j]; }, z);
            if (pass.intercept != nullptr) z += *pass.intercept;
            residuals[r] = exists ? loss.add(z, pass.labels[first + r]) : 0;
            residual_sum += residuals[r];
          }
          loss.total();
          Kokkos::parallel_for(columns, [&](Index j) {
            Real gradient = 0;
            for (int r = 0; r < tile_rows; ++r) gradient += residuals[r] * x[r][j];
            partials[1 + j] += gradient;
          });
        }
        if (team.team_rank() != 0) return;
        partials[0] += residual_sum;
        partials[pass.cols + 1] += loss.total();
      });
}

template <class Real, int Width>
void run_sliced(const Stream& stream, const Pass<Real>& pass) {
  // Every lane of a row repeats its exponential, so a row gets few lanes: enough to hold it, and to load whole
  // 32-byte sectors.
  static const int sector = std::getenv("X_SECTOR") ? std::atoi(std::getenv("X_SECTOR")) : 32;
  static const int longest = std::getenv("X_SLICE") ? std::atoi(std::getenv("X_SLICE")) : longest_slice;
  const auto slice_for = [&](int lanes) { return (pass.cols / Width + lanes - 1) / lanes * Width; };
  const auto wants_more = [&](int lanes) {
    return slice_for(lanes) > longest || (lanes * Width * sizeof(Real) < sector && slice_for(lanes) > 4);
  };
  int lanes = 1;
  while (wants_more(lanes) && 2 * lanes <= device::properties().lanes) lanes *= 2;
  const Index slice = slice_for(lanes);
  if (slice <= 4) return SlicedPass<Real, Width, 4>{pass, lanes}.queue(stream);
  if (slice <= 8) return SlicedPass<Real, Width, 8>{pass, lanes}.queue(stream);
  if (slice <= 16) return SlicedPass<Real, Width, 16>{pass, lanes}.queue(stream);
  if (slice <= 24) return SlicedPass<Real, Width, 24>{pass, lanes}.queue(stream);
  if (slice <= longest_slice) return SlicedPass<Real, Width, longest_slice>{pass, lanes}.queue(stream);
  run_wide(stream, pass);
}

}  // namespace

Index most_slots() {
  return Index{most_teams_per_multiprocessor} * device::properties().multiprocessors;
}

template <class Real>
void run_pass(const Stream& stream, const Pass<Real>& pass) {
  if (is_packed(pass.features, pass.cols, pass.stride)) return run_sliced<Real, 16 / sizeof(Real)>(stream, pass);
  run_sliced<Real, 1>(stream, pass);
}
template void run_pass(const Stream&, const Pass<float>&);
template void run_pass(const Stream&, const Pass<double>&);

}  // namespace tributary::logreg
