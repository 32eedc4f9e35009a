// The reduction of a large matrix to tridiagonal form, as one cooperative kernel that holds only one triangle.
//
// A block multiplies both its tile and the tile's transpose by x, publishes those terms of A x, and adds up all terms
// for its own two sets. It publishes its term of xT A x with them, so that one exchange per step is enough.
// tridiagonal_stages.hpp explains a step, and tile_layout.hpp the tiles. Every instruction of a step adds to its
// latency, since there are too few warps to hide any.
#include <tributary/kernels/factorise/reflector.hpp>
#include <tributary/linalg/cuda/grid_exchange.hpp>
#include <tributary/linalg/cuda/tile.hpp>
#include <tributary/linalg/gpu/triangle.hpp>

namespace tributary::linalg::cuda::tiles {
namespace symmetric {
namespace {

/// A block's shared memory, apart from its patches. The vectors have the elements of each side of its tile.
struct Shared {
  double x[2][max_side], v[2][max_side], w[2][max_side];
  TileSums sums;
  double warp_terms[warps];
  double2 gathered[2 * max_side + 1];  // A x and the head's column: in the rows, in the columns, and in the head's row
  double head, tau, scale, quadratic;
};

__device__ __forceinline__ double warp_max_exponent(double value) {
  int high = __double2hiint(value);
  for (int distance = warp_size / 2; distance > 0; distance /= 2)
    high = max(high, __shfl_xor_sync(all_lanes, high, distance));
  return __hiloint2double(high, 0);
}

/// Of the blocks that compute a set's vectors, the one on the diagonal publishes and stores what must be done once.
class Block {
 public:
  __device__ __forceinline__ Block(const Task& task, Shared& shared, Triangle::Position position)
      : task_(task),
        shared_(shared),
        tile_(task, position.row, position.column, reinterpret_cast<double*>(&shared + 1)),
        head_(tile_.last() - 1, task.layout.sets) {}

  __device__ __forceinline__ void reduce() {
    load();
#pragma unroll 1
    for (; head_.index + 1 >= task_.remaining; ++k_, head_.advance(task_.layout.sets)) {
      __syncthreads();
      tile_.run(head_, *this);
      __syncthreads();
      publish_terms();
      gather();
      __syncthreads();
      update_vectors();
    }
    __syncthreads();
    tile_.store([&](double a, int row, int col) {
      return updated(a, shared_.v[0][row], shared_.w[0][row], shared_.v[1][col], shared_.w[1][col]);
    });
  }

  /// Publishes the set's term of xT x, and the head if the set has it. Every warp computes that term, without a branch,
  /// so that it overlaps the pass.
  template <int Units>
  __device__ __forceinline__ void begin() const {
    double squares[1] = {};
#pragma unroll
    for (int i = 0; i < Units; ++i) {
      const double x = shared_.x[0][i * unit_side + tx()];
      squares[0] += x * x;
    }
    const double sum = warp_sums<unit_side>(squares);
    const bool is_head = threadIdx.x == 1;
    if (tile_.is_diagonal() && threadIdx.x < (tile_.set(0) == head_.set ? 2 : 1))
      publish(slots().squares[is_head ? task_.layout.sets : tile_.set(0)], k_, is_head ? shared_.head : sum);
  }

  template <int Rows, int Cols, int Capacity>
  __device__ __forceinline__ void update(const Part& part, double (*a)[Capacity]) const {
    double x[Rows], v[Rows], w[Rows], row_sums[Rows] = {}, col_sums[Cols] = {};
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      const int at = part.row(r);
      x[r] = shared_.x[0][at], v[r] = shared_.v[0][at], w[r] = shared_.w[0][at];
    }
#pragma unroll
    for (int c = 0; c < Cols; ++c) {
      const int at = part.col(c);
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
    shared_.sums.add_rows(part, row_sums);
    shared_.sums.add_cols(part, col_sums);
    double& total = shared_.warp_terms[warp()];
    if (lane() == 0) total = part.row_unit + part.col_unit == 0 ? quadratic : total + quadratic;
    if (tile_.set(1) == head_.set) shared_.sums.keep_head_column<Rows, Cols>(part, head_, a);
    if (tile_.set(0) == head_.set && !tile_.is_diagonal()) shared_.sums.keep_head_row<Rows, Cols>(part, head_, a);
  }

 private:
  __device__ Slots& slots() const {
    return task_.work->steps[k_ & 1];
  }

  /// Whether there is a block whose scalar this lane should read as its `i`th.
  __device__ bool has_block(int i) const {
    return i * warp_size + lane() < task_.layout.blocks;
  }

  __device__ __forceinline__ void load() {
    double magnitude = warp_max_exponent(tile_.load());
    for (int item = threadIdx.x; item < 2 * max_side; item += threads) {
      const int side = item / max_side, at = item % max_side, i = tile_.index(side, at);
      shared_.v[side][at] = shared_.w[side][at] = 0;
      set_x(0, head_.index, side, at, i <= tile_.last() ? tile_.entry(i, tile_.last()) : 0);
    }
    // xT A x is a product of three entries, so it is scaled to keep it in range. This exchange is also the barrier
    // after which the input may be overwritten.
    if (lane() == 0) shared_.warp_terms[warp()] = magnitude;
    __syncthreads();
    magnitude = warp_max_exponent(shared_.warp_terms[lane() % warps]);
    if (threadIdx.x == 0) publish(task_.work->magnitudes + blockIdx.x, 0, magnitude);
    double all[max_blocks / warp_size];
    await<warp_size>(task_.work->magnitudes + lane(), 0, all, [&](int i) { return has_block(i); });
    for (const double one : all) magnitude = fmax(magnitude, one);
    quadratic_scale_ = kernels::power_of_two_scale(warp_max_exponent(magnitude));
  }

  /// Stores an element of the column that step `k` reflects.
  __device__ __forceinline__ void set_x(int k, int head, int side, int at, double value) const {
    const int i = tile_.index(side, at);
    shared_.x[side][at] = i < head ? value : 0;
    if (side != 0 || !tile_.is_diagonal()) return;
    if (i == head) shared_.head = value;
    if (i == head + 1) task_.reduction.diagonal[k] = value;
  }

  __device__ __forceinline__ void publish_terms() const {
    const int length = head_.at + 1;
    if (threadIdx.x == (warps - 2) * warp_size) {
      const double sum = tree_sum<warps>(shared_.warp_terms);
      publish(slots().quadratics[blockIdx.x], k_, tile_.is_diagonal() ? sum : 2 * sum);
    }
#pragma unroll 1
    for (int item = threadIdx.x; item < (tile_.is_diagonal() ? length : 2 * length); item += threads) {
      const int side = item < length ? 0 : 1, at = item - side * length, partner = tile_.set(1 - side);
      double* const to = slots().vectors[tile_.set(side)][0] + at;
      publish(to + partner * max_side, k_, shared_.sums.sum(side, at));
      if (partner == head_.set) publish(to + max_partners * max_side, k_, shared_.sums.head_line(at));
    }
  }

  /// Collects the other blocks' terms in shared memory. The last two warps also take the scalars.
  __device__ __forceinline__ void gather() const {
    const int sets = task_.layout.sets, length = head_.at + 1;
    if (warp() == warps - 1) {
      double value[1];
      await<0>(slots().squares[lane()], k_, value, [&](int) { return lane() <= sets; });
      const kernels::Reflector reflector(__shfl_sync(all_lanes, value[0], sets),
                                         warp_sum(lane() < sets ? value[0] : 0));
      if (lane() == 0) shared_.tau = reflector.tau, shared_.scale = reflector.scale;
      if (lane() == 0 && blockIdx.x == 0) {
        task_.reduction.off_diagonal[k_] = reflector.beta;
        if (task_.reduction.tau != nullptr) task_.reduction.tau[k_] = reflector.tau;
      }
    }
#pragma unroll 1
    for (int item = threadIdx.x; item <= 2 * length; item += threads) {
      const int from = item < length ? tile_.set(0) : item < 2 * length ? tile_.set(1) : head_.set;
      const int at = item < length ? item : item < 2 * length ? item - length : head_.at;
      double values[max_partners + 1];
      await<max_side>(slots().vectors[from][0] + at, k_, values, [&](int i) { return i == max_partners || i < sets; });
      shared_.gathered[item] = {tree_sum<max_partners>(values), values[max_partners]};
    }
    if (warp() == warps - 2) {
      double values[max_blocks / warp_size];
      await<warp_size * sector>(slots().quadratics[lane()], k_, values, [&](int i) { return has_block(i); });
      const double sum = warp_sum(tree_sum<max_blocks / warp_size>(values));
      if (lane() == 0) shared_.quadratic = sum;
    }
  }

  __device__ __forceinline__ void update_vectors() const {
    const int length = head_.at + 1, head = head_.index;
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
      const int side = item < length ? 0 : 1, at = item - side * length, i = tile_.index(side, at);
      const double2 pair = shared_.gathered[item];
      const double u = i == head ? 1 : scale * shared_.x[side][at];
      const double w = i > head ? 0 : tau * (pair.y + scale * pair.x) - shift * u;
      shared_.v[side][at] = u;
      shared_.w[side][at] = w;
      set_x(k_ + 1, head - 1, side, at, pair.y - u * head_w - w);
      if (task_.reduction.tau != nullptr && side == 0 && tile_.is_diagonal() && i < head) tile_.entry(i, head + 1) = u;
    }
  }

  const Task& task_;
  Shared& shared_;
  Tile tile_;
  Head head_;
  int k_ = 0;
  double quadratic_scale_ = 1;
};

__global__ void __launch_bounds__(threads, 1) reduce_tile(const __grid_constant__ Task task) {
  extern __shared__ __align__(16) double memory[];
  Block(task, *reinterpret_cast<Shared*>(memory), Triangle::position_of(blockIdx.x)).reduce();
}

}  // namespace
}  // namespace symmetric

Kernel tridiagonal_kernel() {
  return {symmetric::reduce_tile, sizeof(symmetric::Shared)};
}

}  // namespace tributary::linalg::cuda::tiles
