// The reduction of a large matrix to tridiagonal form, as one cooperative kernel that holds only one triangle.
//
// Rows and columns are numbered from the end, so that the matrix shrinks towards index 0, and are dealt in turn to a
// few sets. Each block holds the tile of one pair of sets: its first entries in registers, the next in shared memory,
// and any others in global memory, which they seldom leave the L2 cache for. A block multiplies both its tile and the
// tile's transpose by x, publishes those terms of A x, and adds up all terms for its own two sets. It publishes its
// term of xT A x with them, so that one exchange per step is enough. tridiagonal_stages.hpp explains a step.
#include <tributary/linalg/cuda/tridiagonal_stages.hpp>

#include <algorithm>

#include <tributary/device/gpu/native.hpp>
#include <tributary/device/runtime.hpp>
#include <tributary/kernels/factorise/reflector.hpp>
#include <tributary/linalg/cuda/grid_exchange.hpp>
#include <tributary/linalg/cuda/warp_sums.hpp>
#include <tributary/linalg/gpu/triangle.hpp>

namespace tributary::linalg::cuda {
namespace tiles {
namespace {

using device::warp_size;
using kernels::ceil_div;

// The threads form a square, and each holds one entry of every "unit" of that size. Units in memory are stored and
// processed in square "patches".
constexpr int unit_side = 16, threads = unit_side * unit_side, warps = threads / warp_size;
constexpr int patch_units = 4, patch_side = patch_units * unit_side, patch_entries = patch_side * patch_side;
constexpr int register_units = 8, register_side = register_units * unit_side;
constexpr int register_patches = register_units * register_units / (patch_units * patch_units);
constexpr int max_side = tuning::tiles_max_side;
constexpr int max_partners = 15;                // the tiles that have terms for one set
constexpr int max_blocks = 128, max_sets = 22;  // 11 x 11 tiles of a bipartite matrix are the most that fit

// Each scalar has its own sector of the L2 cache, since writes to one sector wait for each other.
constexpr int sector = 4;

/// What the blocks publish in one step.
struct Slots {
  double quadratics[max_blocks][sector];  // each block's term of xT A x
  double squares[warp_size][sector];      // each set's term of xT x, and then the head
  /// For each set: its partners' terms of A x, and last its part of the head's column.
  double vectors[max_sets][max_partners + 1][max_side];
};

struct Work {
  Slots steps[2];
  double magnitudes[max_blocks];
};

struct Layout {
  int sets, blocks, shared_patches, global_patches;
};

/// A block's shared memory, apart from its patches. Index 0 is for the tile's rows, and 1 for its columns.
struct Shared {
  double x[2][max_side], v[2][max_side], w[2][max_side];
  double row_terms[warps][max_side], col_sums[max_side], warp_terms[warps];
  double head_line[max_side];          // the tile's part of the head's row or column
  double2 gathered[2 * max_side + 1];  // A x and the head's column: in the rows, in the columns, and in the head's row
  double head, tau, scale, quadratic;
};

constexpr int power_of_two_above(int count) {
  return count <= 1 ? 1 : count <= 2 ? 2 : count <= 4 ? 4 : 8;
}
template <int Count>
constexpr int padded = power_of_two_above(Count);

/// The sum of `Count` terms that are `Stride` apart, as a balanced tree.
template <int Count, int Stride = 1>
__device__ __forceinline__ double tree_sum(const double* terms) {
  if constexpr (Count > 1) {
    return tree_sum<Count / 2, Stride>(terms) + tree_sum<Count - Count / 2, Stride>(terms + Count / 2 * Stride);
  } else {
    return *terms;
  }
}

class Tile {
 public:
  __device__ __forceinline__ Tile(const Reduction& reduction, const Layout& layout, Work& work, Shared& shared,
                                  double* shared_patches)
      : reduction_(reduction), layout_(layout), work_(work), shared_(shared), shared_patches_(shared_patches) {
    const auto position = Triangle::position_of(blockIdx.x);
    const int half = layout.sets / 2;
    row_set_ = reduction.is_bipartite ? blockIdx.x / half * 2 + 1 : position.row;
    col_set_ = reduction.is_bipartite ? blockIdx.x % half * 2 : position.column;
    owned_sides_ = reduction.is_bipartite ? (col_set_ == 0 ? 1 : 0) | (row_set_ == 1 ? 2 : 0) : is_diagonal() ? 1 : 0;
  }

  __device__ __forceinline__ void load() {
    const int last = reduction_.order - 1;
    double magnitude = 0;
    const auto load_entry = [&](int row_unit, int col_unit) {
      const int i = index(0, row_unit * unit_side + tx()), j = index(1, col_unit * unit_side + ty());
      const double value = i <= last && j <= last ? entry(i, j) : 0;
      magnitude = fmax(magnitude, fabs(value));
      return value;
    };
#pragma unroll
    for (int e = 0; e < register_units * register_units; ++e)
      a_[e / register_units][e % register_units] = load_entry(e / register_units, e % register_units);
    for_each_patch(last / layout_.sets / unit_side + 1, [&](int row_unit, int col_unit, double* patch) {
#pragma unroll 4
      for (int e = 0; e < patch_units * patch_units; ++e)
        patch[e * threads] = load_entry(row_unit + e / patch_units, col_unit + e % patch_units);
    });
    for (int item = threadIdx.x; item < 2 * max_side; item += threads) {
      const int side = item / max_side, at = item % max_side, i = index(side, at);
      shared_.v[side][at] = shared_.w[side][at] = 0;
      const double x = i <= last ? entry(i, last) : 0;
      shared_.x[side][at] = i < last - 1 ? x : 0;
      if (owns(side)) keep_ends(0, last - 1, i, x);
    }
    find_scale(magnitude);
  }

  /// Reflects the columns until `remaining` are left. Every instruction of a step adds to its latency, since there are
  /// too few warps to hide any.
  __device__ __forceinline__ void reduce(int remaining) {
    const int first_head = reduction_.order - 2;
    Step now{0, first_head, first_head % layout_.sets, first_head / layout_.sets, work_.steps};
#pragma unroll 1
    while (now.head + 1 >= remaining) {
      __syncthreads();
      pass(now);
      __syncthreads();
      publish_terms(now);
      gather(now);
      __syncthreads();
      update_vectors(now);
      now.slots = work_.steps + (++now.k & 1);
      --now.head;
      if (now.head_set-- == 0) now.head_set = layout_.sets - 1, --now.head_at;
    }
  }

  /// Applies the last step's update, and stores what is left of the matrix, which is all in registers.
  __device__ __forceinline__ void store(int remaining) {
    __syncthreads();
#pragma unroll
    for (int e = 0; e < register_units * register_units; ++e) {
      const int r = e / register_units, c = e % register_units, row = r * unit_side + tx(), col = c * unit_side + ty();
      const int i = index(0, row), j = index(1, col);
      if (i >= remaining || j >= remaining) continue;
      entry(i, j) = updated(a_[r][c], shared_.v[0][row], shared_.w[0][row], shared_.v[1][col], shared_.w[1][col]);
      if (!is_diagonal()) entry(j, i) = entry(i, j);
    }
  }

 private:
  struct Step {
    int k, head, head_set, head_at;  // `head_at` is the head's place in its set, and no set has a later one left
    Slots* slots;
  };

  __device__ static int lane() {
    return threadIdx.x % warp_size;
  }
  __device__ static int warp() {
    return threadIdx.x / warp_size;
  }
  __device__ static int tx() {
    return threadIdx.x % unit_side;
  }
  __device__ static int ty() {
    return threadIdx.x / unit_side;
  }
  __device__ int set(int side) const {
    return side == 0 ? row_set_ : col_set_;
  }
  __device__ int index(int side, int at) const {
    return at * layout_.sets + set(side);
  }
  __device__ bool is_diagonal() const {
    return row_set_ == col_set_;
  }
  __device__ double& entry(int i, int j) const {
    return reduction_.matrix[reduction_.order - 1 - i + (reduction_.order - 1 - j) * reduction_.stride];
  }
  /// Whether this is the one block that publishes and stores what many compute for the set of this side.
  __device__ bool owns(int side) const {
    return (owned_sides_ >> side & 1) != 0;
  }

  /// Calls `visit(row_unit, col_unit, patch)` for the patches in memory that hold any of the first `units` units.
  template <class Visit>
  __device__ __forceinline__ void for_each_patch(int units, Visit visit) const {
    double* const global = reinterpret_cast<double*>(&work_ + 1) + blockIdx.x * layout_.global_patches * patch_entries;
#pragma unroll 1
    for (int i = 0; i * patch_units < units; ++i) {
#pragma unroll 1
      for (int j = 0; j * patch_units < units; ++j) {
        // Those that are needed longest have the lowest numbers.
        const int number = (i >= j ? i * i + j : j * j + j + 1 + i) - register_patches;
        if (number < 0) continue;
        double* const patch = number < layout_.shared_patches
                                  ? shared_patches_ + number * patch_entries
                                  : global + (number - layout_.shared_patches) * patch_entries;
        visit(i * patch_units, j * patch_units, patch + threadIdx.x);
      }
    }
  }

  /// xT A x is a product of three entries, so it is scaled to keep it in range. This is also the barrier after which
  /// the input may be overwritten.
  __device__ __forceinline__ void find_scale(double magnitude) {
    const auto warp_max = [](double value) { return __hiloint2double(max_of_warp(__double2hiint(value)), 0); };
    magnitude = warp_max(magnitude);
    if (lane() == 0) shared_.warp_terms[warp()] = magnitude;
    __syncthreads();
    magnitude = warp_max(shared_.warp_terms[lane() % warps]);
    if (threadIdx.x == 0) publish(work_.magnitudes + blockIdx.x, 0, magnitude);
    double all[max_blocks / warp_size];
    await<warp_size>(work_.magnitudes + lane(), 0, all, [&](int i) { return has_block(i); });
    for (const double one : all) magnitude = fmax(magnitude, one);
    quadratic_scale_ = kernels::power_of_two_scale(warp_max(magnitude));
  }

  __device__ static int max_of_warp(int value) {
    for (int distance = warp_size / 2; distance > 0; distance /= 2)
      value = max(value, __shfl_xor_sync(all_lanes, value, distance));
    return value;
  }

  /// Whether there is a block whose scalar this lane should read as its `i`th.
  __device__ bool has_block(int i) const {
    return i * warp_size + lane() < layout_.blocks;
  }

  /// Takes element `i` of the column that step `k` reflects, in case that is its head or on the diagonal.
  __device__ __forceinline__ void keep_ends(int k, int head, int i, double value) const {
    if (i == head) shared_.head = value;
    if (i == head + 1) reduction_.diagonal[k] = value;
  }

  /// Publishes a set's term of xT x, and the head if the set has it. Every warp computes them, without a branch, so
  /// that it overlaps the pass.
  template <int Units>
  __device__ __forceinline__ void publish_squares(const Step& now) const {
    const int side = warp() % 2;
    double squares[1] = {};
#pragma unroll
    for (int i = 0; i < Units; ++i) {
      const double x = shared_.x[side][i * unit_side + tx()];
      squares[0] += x * x;
    }
    const double sum = warp_sums<unit_side>(squares);
    const bool is_head = lane() >= sector;
    if (warp() < 2 && owns(side) && lane() < (set(side) == now.head_set ? 2 * sector : sector))
      publish(now.slots->squares[is_head ? layout_.sets : set(side)] + lane() % sector, now.k,
              is_head ? shared_.head : sum);
  }

  /// Updates `Rows` x `Cols` units, and adds their products with x to the sums in shared memory. The flags say whether
  /// their last row and their last column of units are the tile's last, where the head is.
  template <int Rows, int Cols, int Capacity>
  __device__ __forceinline__ void update(const Step& now, double (*a)[Capacity], int row_unit, int col_unit,
                                         bool has_last_row, bool has_last_col) const {
    const int row = row_unit * unit_side + tx(), col = col_unit * unit_side + ty();
    double x[Rows], v[Rows], w[Rows], row_sums[Rows + 1] = {}, col_sums[padded<Cols>] = {};
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      const int at = row + r * unit_side;
      x[r] = shared_.x[0][at], v[r] = shared_.v[0][at], w[r] = shared_.w[0][at];
    }
#pragma unroll
    for (int c = 0; c < Cols; ++c) {
      const int at = col + c * unit_side;
      const double col_x = shared_.x[1][at], col_v = shared_.v[1][at], col_w = shared_.w[1][at];
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        a[r][c] = updated(a[r][c], v[r], w[r], col_v, col_w);
        row_sums[r] += a[r][c] * col_x;
        col_sums[c] += a[r][c] * x[r];
      }
    }
    double quadratic = 0;
#pragma unroll
    for (int r = 0; r < Rows; ++r) quadratic += x[r] * quadratic_scale_ * row_sums[r];
    quadratic = warp_sum(quadratic);
    const double col_sum = warp_sums<unit_side>(col_sums);
    const auto accumulate = [](double& total, double term, bool is_first) { total = is_first ? term : total + term; };
    // A warp has two threads in each row. Each of those adds up every second row.
    const bool is_second = lane() >= unit_side;
#pragma unroll
    for (int r = 0; r < Rows; r += 2) {
      const double sum = (is_second ? row_sums[r + 1] : row_sums[r]) +
                         __shfl_xor_sync(all_lanes, is_second ? row_sums[r] : row_sums[r + 1], unit_side);
      accumulate(shared_.row_terms[warp()][(row_unit + r) * unit_side + lane()], sum, col_unit == 0);
    }
    if (tx() < Cols) accumulate(shared_.col_sums[col + tx() * unit_side], col_sum, row_unit == 0);
    if (lane() == 0) accumulate(shared_.warp_terms[warp()], quadratic, row_unit + col_unit == 0);

    const int head_thread = now.head_at & (unit_side - 1);
    if (has_last_col && col_set_ == now.head_set && ty() == head_thread) {
#pragma unroll
      for (int r = 0; r < Rows; ++r) shared_.head_line[row + r * unit_side] = a[r][Cols - 1];
    }
    if (has_last_row && row_set_ == now.head_set && tx() == head_thread && !is_diagonal()) {
#pragma unroll
      for (int c = 0; c < Cols; ++c) shared_.head_line[col + c * unit_side] = a[Rows - 1][c];
    }
  }

  /// Chooses the code for the number of units that are left. `High` stands for any more than the registers hold.
  template <int Low = 1, int High = register_units + 1>
  __device__ __forceinline__ void pass(const Step& now) {
    if constexpr (Low < High) {
      constexpr int middle = (Low + High) / 2;
      now.head_at < middle* unit_side ? pass<Low, middle>(now) : pass<middle + 1, High>(now);
    } else if constexpr (Low <= register_units) {
      publish_squares<Low>(now);
      update<Low, Low>(now, a_, 0, 0, true, true);
    } else {
      publish_squares<max_side / unit_side>(now);
      update<register_units, register_units>(now, a_, 0, 0, false, false);
      const int units = now.head_at / unit_side + 1;
      for_each_patch(units, [&](int row_unit, int col_unit, double* stored) {
        update_patch(now, stored, row_unit, col_unit, units - row_unit, units - col_unit);
      });
    }
  }

  /// Updates a patch, of which `rows` x `cols` units are left, or all if that is more. Only the last row and the last
  /// column of patches can be partly finished, and both by the same amount.
  template <int Rows = patch_units, int Cols = patch_units>
  __device__ __forceinline__ void update_patch(const Step& now, double* stored, int row_unit, int col_unit, int rows,
                                               int cols) const {
    if constexpr (Rows == Cols && Rows > 1) {
      if (rows < Rows && cols < Cols)
        return update_patch<Rows - 1, Cols - 1>(now, stored, row_unit, col_unit, rows, cols);
    }
    if constexpr (Cols == patch_units && Rows > 1) {
      if (rows < Rows) return update_patch<Rows - 1, Cols>(now, stored, row_unit, col_unit, rows, cols);
    }
    if constexpr (Rows == patch_units && Cols > 1) {
      if (cols < Cols) return update_patch<Rows, Cols - 1>(now, stored, row_unit, col_unit, rows, cols);
    }
    double patch[Rows][Cols];
#pragma unroll
    for (int e = 0; e < Rows * Cols; ++e)
      patch[e / Cols][e % Cols] = stored[(e / Cols * patch_units + e % Cols) * threads];
    __syncwarp();
    update<Rows, Cols>(now, patch, row_unit, col_unit, rows == Rows, cols == Cols);
#pragma unroll
    for (int e = 0; e < Rows * Cols; ++e)
      stored[(e / Cols * patch_units + e % Cols) * threads] = patch[e / Cols][e % Cols];
  }

  __device__ __forceinline__ void publish_terms(const Step& now) const {
    const int length = (now.head_at | (sector - 1)) + 1;
    if (warp() == warps - 2 && lane() < sector) {
      const double sum = tree_sum<warps>(shared_.warp_terms);
      publish(now.slots->quadratics[blockIdx.x] + lane(), now.k, is_diagonal() ? sum : 2 * sum);
    }
#pragma unroll 1
    for (int item = threadIdx.x; item < (is_diagonal() ? length : 2 * length); item += threads) {
      const int side = item < length ? 0 : 1, at = item - side * length;
      const double sum = side == 0 ? tree_sum<warps, max_side>(shared_.row_terms[0] + at) : shared_.col_sums[at];
      double* const to = now.slots->vectors[set(side)][0] + at;
      publish(to + (set(1 - side) >> int{reduction_.is_bipartite}) * max_side, now.k, sum);
      if (set(1 - side) == now.head_set) publish(to + max_partners * max_side, now.k, shared_.head_line[at]);
    }
  }

  /// Collects the other blocks' terms in shared memory. The last two warps also take the scalars.
  __device__ __forceinline__ void gather(const Step& now) const {
    if (warp() == warps - 1) {
      double value[1];
      await<0>(now.slots->squares[lane()], now.k, value, [&](int) { return lane() <= layout_.sets; });
      const kernels::Reflector reflector(__shfl_sync(all_lanes, value[0], layout_.sets),
                                         warp_sum(lane() < layout_.sets ? value[0] : 0));
      if (lane() == 0) shared_.tau = reflector.tau, shared_.scale = reflector.scale;
      if (lane() == 0 && blockIdx.x == 0) {
        reduction_.off_diagonal[now.k] = reflector.beta;
        if (reduction_.tau != nullptr) reduction_.tau[now.k] = reflector.tau;
      }
    }
    const int length = now.head_at + 1, partners = layout_.sets >> int{reduction_.is_bipartite};
#pragma unroll 1
    for (int item = threadIdx.x; item <= 2 * length; item += threads) {
      const int from = item < length ? row_set_ : item < 2 * length ? col_set_ : now.head_set;
      const int at = item < length ? item : item < 2 * length ? item - length : now.head_at;
      const bool has_column = !reduction_.is_bipartite || ((from ^ now.head_set) & 1) != 0;
      double values[max_partners + 1];
      await<max_side>(now.slots->vectors[from][0] + at, now.k, values,
                      [&](int i) { return i == max_partners ? has_column : i < partners; });
      shared_.gathered[item] = {tree_sum<max_partners>(values), values[max_partners]};
    }
    if (warp() == warps - 2) {
      double values[max_blocks / warp_size];
      await<warp_size * sector>(now.slots->quadratics[lane()], now.k, values, [&](int i) { return has_block(i); });
      const double sum = warp_sum(tree_sum<max_blocks / warp_size>(values));
      if (lane() == 0) shared_.quadratic = sum;
    }
  }

  __device__ __forceinline__ void update_vectors(const Step& now) const {
    const int length = now.head_at + 1;
    const double tau = shared_.tau, scale = shared_.scale;
    const double2 at_head = shared_.gathered[2 * length];
    // uT A u is the head's diagonal entry, plus twice its row times the tail of u, plus the tail's own quadratic form.
    const double unscale = kernels::power_of_two_scale(quadratic_scale_);
    const double head_product = at_head.y + scale * at_head.x;
    const double shift =
        tau * tau / 2 * (head_product + scale * at_head.x + scale * shared_.quadratic * (scale * unscale));
    const double head_w = tau * head_product - shift;
#pragma unroll 1
    for (int item = threadIdx.x; item < 2 * length; item += threads) {
      const int side = item < length ? 0 : 1, at = item - side * length, i = index(side, at);
      const double2 pair = shared_.gathered[item];
      const double u = i == now.head ? 1 : scale * shared_.x[side][at];
      const double w = i > now.head ? 0 : tau * (pair.y + scale * pair.x) - shift * u;
      const double x = pair.y - u * head_w - w;
      shared_.v[side][at] = u;
      shared_.w[side][at] = w;
      shared_.x[side][at] = i < now.head - 1 ? x : 0;
      if (!owns(side)) continue;
      keep_ends(now.k + 1, now.head - 1, i, x);
      if (reduction_.tau != nullptr && i < now.head) entry(i, now.head + 1) = u;
    }
  }

  const Reduction& reduction_;
  const Layout& layout_;
  Work& work_;
  Shared& shared_;
  double* shared_patches_;
  int row_set_, col_set_, owned_sides_;
  double quadratic_scale_;
  double a_[register_units][register_units];
};

__global__ void __launch_bounds__(threads, 1)
    reduce_tile(const __grid_constant__ Reduction reduction, const __grid_constant__ Layout layout, int remaining,
                Work* work) {
  extern __shared__ __align__(16) double memory[];
  auto* const shared = reinterpret_cast<Shared*>(memory);
  Tile tile(reduction, layout, *work, *shared, reinterpret_cast<double*>(shared + 1));
  tile.load();
  tile.reduce(remaining);
  tile.store(remaining);
}

/// The patches that fit in a block's shared memory; negative if not even the rest of it fits.
int max_shared_patches() {
  static const int patches = [] {
    int bytes = 0;
    device::check(
        cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, ExecutionSpace().cuda_device()),
        "cudaDeviceGetAttribute");
    device::check(cudaFuncSetAttribute(reduce_tile, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
                  "cudaFuncSetAttribute");
    return bytes < static_cast<int>(sizeof(Shared))
               ? -1
               : static_cast<int>((bytes - sizeof(Shared)) / (patch_entries * sizeof(double)));
  }();
  return patches;
}

/// The layout with the most blocks, but at most `max_count`.
Layout layout_for(Index order, bool is_bipartite, int max_count) {
  const auto blocks = [&](int partners) { return is_bipartite ? partners * partners : Triangle::number(0, partners); };
  int partners = 1;
  while (partners < max_partners && blocks(partners + 1) <= std::min(max_count, max_blocks)) ++partners;
  const int sets = is_bipartite ? 2 * partners : partners,
            side = ceil_div(std::min<Index>(ceil_div(order, sets), max_side), patch_side);
  const int patches = std::max(side * side - register_patches, 0), shared = std::min(patches, max_shared_patches());
  return {sets, blocks(partners), shared, patches - shared};
}

bool is_usable(const Layout& layout, Index order) {
  return layout.shared_patches >= 0 && order <= layout.sets * max_side &&
         max_cluster_order() <= layout.sets * register_side;
}

}  // namespace
}  // namespace tiles

bool supports_tiles(Index order) {
  return order <= tuning::tiles_max_order &&
         tiles::is_usable(tiles::layout_for(order, false, device::properties().multiprocessors), order);
}

Index tiles_work_size(Index order) {
  const int blocks = std::min(device::properties().multiprocessors, tiles::max_blocks);
  // A bipartite matrix has smaller tiles, but may have a few more of them.
  const auto layout = tiles::layout_for(order, false, blocks);
  return sizeof(tiles::Work) / sizeof(double) + Index{blocks} * layout.global_patches * tiles::patch_entries;
}

void reduce_in_tiles(const Stream& stream, const Reduction& reduction, int remaining, double* work,
                     Index concurrent_streams) {
  // Streams share the device, as long as that moves no patches to global memory.
  const int multiprocessors = device::properties().multiprocessors;
  auto layout = tiles::layout_for(reduction.order, reduction.is_bipartite, multiprocessors);
  for (int shares = 2; shares <= concurrent_streams; ++shares) {
    const auto smaller = tiles::layout_for(reduction.order, reduction.is_bipartite, multiprocessors / shares);
    if (smaller.global_patches == 0 && tiles::is_usable(smaller, reduction.order)) layout = smaller;
  }
  stream.poison(work, sizeof(tiles::Work) / sizeof(double));
  auto arguments_reduction = reduction;
  void* arguments[] = {&arguments_reduction, &layout, &remaining, &work};
  const std::size_t shared_bytes =
      sizeof(tiles::Shared) + layout.shared_patches * tiles::patch_entries * sizeof(double);
  // The blocks wait for each other, so all must be resident at once, which a cooperative launch guarantees.
  device::check(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(tiles::reduce_tile), layout.blocks, tiles::threads,
                                            arguments, shared_bytes, native(stream.instance())),
                "cudaLaunchCooperativeKernel");
}

}  // namespace tributary::linalg::cuda
