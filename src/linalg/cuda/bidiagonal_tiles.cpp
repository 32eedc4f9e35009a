// The same reduction as tridiagonal_tiles.cpp, of a bipartite matrix. That is Golub and Kahan's reduction to bidiagonal
// form of the block whose rows have odd indices and whose columns have even ones.
//
// The steps alternate between x in the rows, which reflects from the left, and x in the columns. A x and the next x are
// then on the other side. The update has rank one and xT A x is zero, so a step has half the work and fewer waits.
#include <tributary/kernels/factorise/reflector.hpp>
#include <tributary/linalg/cuda/grid_exchange.hpp>
#include <tributary/linalg/cuda/tile.hpp>

namespace tributary::linalg::cuda::tiles {
namespace bipartite {
namespace {

/// A block's shared memory, apart from its patches.
struct Shared {
  double x[max_side], w[max_side];  // on the same side
  double v[max_side];               // on the other side
  TileSums sums;
  double2 gathered[max_side];  // A x and the head's row or column
  double tau, scale;
};

/// The pass of a step whose x is on side `Side`.
template <int Side>
struct Pass {
  Shared& shared;
  const Head& head;
  bool has_head;

  template <int Units>
  __device__ static void begin() {}

  template <int Rows, int Cols, int Capacity>
  __device__ __forceinline__ void update(const Part& part, double (*a)[Capacity]) const {
    constexpr int terms = Side == 0 ? Rows : Cols, results = Side == 0 ? Cols : Rows;
    double v[results], sums[results] = {};
#pragma unroll
    for (int j = 0; j < results; ++j) v[j] = shared.v[Side == 0 ? part.col(j) : part.row(j)];
#pragma unroll
    for (int i = 0; i < terms; ++i) {
      const int at = Side == 0 ? part.row(i) : part.col(i);
      const double x = shared.x[at], w = shared.w[at];
#pragma unroll
      for (int j = 0; j < results; ++j) {
        double& entry = Side == 0 ? a[i][j] : a[j][i];
        entry -= w * v[j];
        sums[j] += entry * x;
      }
    }
    if constexpr (Side == 0) {
      shared.sums.add_cols(part, sums);
      if (has_head) shared.sums.keep_head_row<Rows, Cols>(part, head, a);
    } else {
      shared.sums.add_rows(part, sums);
      if (has_head) shared.sums.keep_head_column<Rows, Cols>(part, head, a);
    }
  }
};

/// Each side has its own slots, which it uses in every second step. So step k is exchange k / 2 of its side.
class Block {
 public:
  /// It starts before step 0, with the first column's diagonal entry in the place of the head.
  __device__ __forceinline__ Block(const Task& task, Shared& shared)
      : task_(task),
        shared_(shared),
        tile_(task, blockIdx.x / partners() * 2 + 1, blockIdx.x % partners() * 2,
              reinterpret_cast<double*>(&shared + 1)),
        head_(tile_.last(), task.layout.sets) {}

  __device__ __forceinline__ void reduce() {
    load();
#pragma unroll 1
    for (;;) {
      __syncthreads();
      update_vectors();
      ++k_, head_.advance(task_.layout.sets);
      __syncthreads();
      if (head_.index + 1 < task_.remaining) break;
      const bool has_head = tile_.set(x_side()) == head_.set;
      x_side() == 0 ? tile_.run(head_, Pass<0>{shared_, head_, has_head})
                    : tile_.run(head_, Pass<1>{shared_, head_, has_head});
      __syncthreads();
      exchange(has_head);
    }
    tile_.store([&](double a, int row, int col) {
      return a - shared_.w[x_side() == 0 ? row : col] * shared_.v[x_side() == 0 ? col : row];
    });
  }

 private:
  __device__ int partners() const {
    return task_.layout.sets >> 1;
  }
  __device__ int x_side() const {
    return 1 - (head_.index & 1);
  }
  __device__ Slots& slots(int k) const {
    return task_.work->steps[k >> 1 & 1];
  }
  /// A set's term of xT x; after the side's last set comes the head.
  __device__ double* square_slot(int k, int side, int number) const {
    return slots(k).squares[side * 16 + number];
  }

  __device__ __forceinline__ void load() {
    tile_.load();
    for (int at = threadIdx.x; at < max_side; at += threads) {
      const int i = tile_.index(1 - x_side(), at);
      shared_.x[at] = shared_.v[at] = shared_.w[at] = 0;
      shared_.gathered[at] = {0, i < tile_.last() ? tile_.entry(i, tile_.last()) : 0};
    }
    if (threadIdx.x == 0) shared_.tau = shared_.scale = 0;
    for (int k = threadIdx.x; blockIdx.x == 0 && k < task_.reduction.order; k += threads)
      task_.reduction.diagonal[k] = 0;
  }

  __device__ __forceinline__ void exchange(bool has_head) const {
    const int side = 1 - x_side(), round = k_ >> 1;
    double* const own = slots(k_).vectors[tile_.set(side)][0];
#pragma unroll 1
    for (int at = threadIdx.x; at <= head_.at; at += threads) {
      publish(own + (tile_.set(1 - side) >> 1) * max_side + at, round, shared_.sums.sum(side, at));
      if (has_head) publish(own + max_bipartite_partners * max_side + at, round, shared_.sums.head_line(at));
    }
    if (warp() == warps - 1) {
      double value[1];
      await<0>(square_slot(k_, x_side(), lane() % 16), round, value, [&](int) { return lane() <= partners(); });
      const kernels::Reflector reflector(__shfl_sync(all_lanes, value[0], partners()),
                                         warp_sum(lane() < partners() ? value[0] : 0));
      if (lane() == 0) shared_.tau = reflector.tau, shared_.scale = reflector.scale;
      if (lane() == 0 && blockIdx.x == 0) task_.reduction.off_diagonal[k_] = reflector.beta;
    }
#pragma unroll 1
    for (int at = threadIdx.x; at <= head_.at; at += threads) {
      double values[max_bipartite_partners + 1];
      await<max_side>(own + at, round, values, [&](int i) { return i == max_bipartite_partners || i < partners(); });
      shared_.gathered[at] = {tree_sum<max_bipartite_partners>(values), values[max_bipartite_partners]};
    }
  }

  /// Each set's first block also publishes its term of the next xT x. One warp computes the next x again for that, so
  /// that the term is on its way before the pass begins.
  __device__ __forceinline__ void update_vectors() const {
    const int side = 1 - x_side(), head = head_.index;
    const double tau = shared_.tau, scale = shared_.scale;
    // The explicit roundings give both computations the same bits.
    const auto w_of = [&](double2 pair) { return __dmul_rn(tau, __fma_rn(scale, pair.x, pair.y)); };
    if (warp() == warps - 1 && tile_.set(1 - side) < 2) {
      double squares = 0;
#pragma unroll 3
      for (int at = lane(); at <= head_.at; at += warp_size) {
        const double2 pair = shared_.gathered[at];
        const double x = __dsub_rn(pair.y, w_of(pair));
        if (tile_.index(side, at) < head - 1) squares += x * x;
        if (tile_.index(side, at) == head - 1) publish(square_slot(k_ + 1, side, partners()), (k_ + 1) >> 1, x);
      }
      squares = warp_sum(squares);
      if (lane() == 0) publish(square_slot(k_ + 1, side, tile_.set(side) >> 1), (k_ + 1) >> 1, squares);
    }
#pragma unroll 1
    for (int at = threadIdx.x; at <= head_.at; at += threads) {
      const double2 pair = shared_.gathered[at];
      const int i = tile_.index(side, at);
      shared_.v[at] = tile_.index(1 - side, at) == head ? 1 : scale * shared_.x[at];
      shared_.w[at] = i > head ? 0 : w_of(pair);
      shared_.x[at] = i < head - 1 ? __dsub_rn(pair.y, w_of(pair)) : 0;
    }
  }

  const Task& task_;
  Shared& shared_;
  Tile tile_;
  Head head_;
  int k_ = -1;
};

__global__ void __launch_bounds__(threads, 1) reduce_tile(const __grid_constant__ Task task) {
  extern __shared__ __align__(16) double memory[];
  Block(task, *reinterpret_cast<Shared*>(memory)).reduce();
}

}  // namespace
}  // namespace bipartite

Kernel bidiagonal_kernel() {
  return {bipartite::reduce_tile, sizeof(bipartite::Shared)};
}

}  // namespace tributary::linalg::cuda::tiles
