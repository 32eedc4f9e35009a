// A tiled matrix product whose left operand is gathered as it is loaded. Each thread sums an 8 x 8 patch of the output
// in registers. A team's shape follows the layer's width, so that little of a tile is padding.
#include <algorithm>

#include <tributary/workloads/embed/kernels.hpp>

namespace tributary::embed {
namespace {

using Four = Pack<float>;

constexpr int team_threads = 128;
constexpr int resident_teams = 3;  // a patch, its operands and the next step's loads take about 160 registers
constexpr int patch = 8;
constexpr int step = 16;  // elements of each row per pass through scratch: two 32-byte sectors
constexpr int least_column_threads = 8, most_column_threads = 32;
constexpr int tile_packs = most_column_threads * patch / 4;
constexpr int most_tile_rows = team_threads / least_column_threads * patch;
constexpr int row_packs = most_tile_rows / 4 + 1;  // one spare, against bank conflicts in the transposing stores
constexpr int row_loads = most_tile_rows * (step / 4) / team_threads, weight_loads = step * tile_packs / team_threads;

struct Product {
  const float* table;
  const Index* ids;
  const Four *tiles, *bias;
  float* out;
  Index count;
  int width, hidden, depth, column_tiles, column_threads;

  KOKKOS_INLINE_FUNCTION void operator()(const Team& team) const {
    const int thread = team.team_rank(), row_threads = team_threads / column_threads, tile_rows = row_threads * patch;
    const int tile = team.league_rank() % column_tiles;
    const Index first_row = Index{team.league_rank() / column_tiles} * tile_rows;
    auto* const left = static_cast<Four*>(team.team_shmem().get_shmem_aligned(int{scratch_bytes}, sizeof(Four)));
    auto* const right = left + Index{step} * row_packs;

    // What this thread fetches for the team.
    const int own_row = thread / (step / 4), own_element = thread % (step / 4) * 4;
    constexpr int row_step = team_threads / (step / 4), weight_step = team_threads / tile_packs;
    const float* sources[row_loads];
    for (int i = 0; i < row_loads; ++i) {
      const int row = own_row + i * row_step;
      sources[i] =
          row < tile_rows && first_row + row < count ? table + ids[first_row + row] * width + own_element : nullptr;
    }
    const Four* weights = tiles + Index{tile} * depth * tile_packs + thread;
    const bool has_weights = thread % tile_packs < 2 * column_threads;
    Four next_rows[row_loads] = {}, next_weights[weight_loads] = {};
    const auto fetch = [&](int k) {
      for (int i = 0; i < row_loads; ++i) {
        const bool exists = sources[i] != nullptr && k + own_element < width;
        next_rows[i] = exists ? *reinterpret_cast<const Four*>(sources[i] + k) : Four{};
      }
      for (int i = 0; i < weight_loads; ++i) {
        if (has_weights) next_weights[i] = weights[Index{k + i * weight_step} * tile_packs];
      }
    };

    // Its patch is two runs of four rows by two runs of four columns, so that neighbours read neighbouring packs.
    const int y = thread % row_threads, x = thread / row_threads < column_threads ? thread / row_threads : 0;
    Four sums[patch][2] = {};
    fetch(0);
    for (int k = 0; k < depth; k += step) {
      team.team_barrier();
      for (int i = 0; i < row_loads; ++i) {
        const int row = own_row + i * row_step;
        for (int e = 0; e < 4; ++e) {
          if (row < tile_rows) left[(own_element + e) * row_packs + row / 4].at[row % 4] = next_rows[i].at[e];
        }
      }
      for (int i = 0; i < weight_loads; ++i) {
        if (has_weights) right[i * team_threads + thread] = next_weights[i];
      }
      team.team_barrier();
      if (k + step < depth) fetch(k + step);
#pragma unroll
      for (int s = 0; s < step; ++s) {
        const Four a[2] = {left[s * row_packs + y], left[s * row_packs + row_threads + y]};
        const Four b[2] = {right[s * tile_packs + x], right[s * tile_packs + column_threads + x]};
        for (int r = 0; r < patch; ++r) {
          for (int c = 0; c < patch; ++c) sums[r][c / 4].at[c % 4] += a[r / 4].at[r % 4] * b[c / 4].at[c % 4];
        }
      }
    }

    if (thread >= row_threads * column_threads) return;
    for (int half = 0; half < 2; ++half) {
      const int pack = (2 * tile + half) * column_threads + x;
      if (4 * pack >= hidden) continue;
      const Four offset = bias[pack];
      for (int r = 0; r < patch; ++r) {
        const Index row = first_row + ((r / 4 * row_threads + y) * 4 + r % 4);
        for (int e = 0; e < 4; ++e) sums[r][half].at[e] += offset.at[e];
        if (row < count) reinterpret_cast<Four*>(out + row * hidden)[pack] = sums[r][half];
      }
    }
  }

  static constexpr int scratch_bytes = sizeof(Four) * step * (row_packs + tile_packs);
};

Index in_units(Index count, Index unit) {
  return (count + unit - 1) / unit;
}

}  // namespace

FusedLinear::FusedLinear(const Stream& stream, const std::vector<float>& weights, const std::vector<float>& bias,
                         Index width)
    : column_tiles_(in_units(std::ssize(bias), Index{most_column_threads} * patch)),
      column_threads_(std::max<Index>(least_column_threads, in_units(std::ssize(bias), Index{column_tiles_} * patch))),
      depth_(in_units(width, step) * step),
      tiles_("tributary::embed::weights", Index{column_tiles_} * depth_ * tile_packs * 4),
      bias_("tributary::embed::bias", std::ssize(bias)) {
  std::vector<float> host(tiles_.size());
  const Index tile_columns = Index{column_threads_} * patch;
  for (Index h = 0; h < std::ssize(bias); ++h) {
    for (Index e = 0; e < width; ++e) {
      host[(h / tile_columns * depth_ + e) * tile_packs * 4 + h % tile_columns] = weights[h * width + e];
    }
  }
  upload(stream, tiles_.data(), host);
  upload(stream, bias_.data(), bias);
}

void FusedLinear::apply(const Stream& stream, ConstRows<float> table, ConstVector<Index> ids, Rows<float> out) const {
  const Index count = ids.extent(0), row_tiles = in_units(count, Index{team_threads / column_threads_} * patch);
  if (count == 0) return;
  Kokkos::TeamPolicy<ExecutionSpace, Kokkos::LaunchBounds<team_threads, resident_teams>> policy(
      stream.instance().space, row_tiles * column_tiles_, team_threads);
  policy.set_scratch_size(0, Kokkos::PerTeam(Product::scratch_bytes + sizeof(Four)));
  launch(stream, "tributary::embed::fused", policy,
         Product{table.data(), ids.data(), reinterpret_cast<const Four*>(tiles_.data()),
                 reinterpret_cast<const Four*>(bias_.data()), out.data(), count, table.extent_int(1), out.extent_int(1),
                 depth_, column_tiles_, column_threads_});
}

}  // namespace tributary::embed
