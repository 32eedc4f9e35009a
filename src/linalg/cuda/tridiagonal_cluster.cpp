// The reduction of a small matrix to tridiagonal form, in the registers of one thread-block cluster, or of one block.
//
// Each warp holds a few whole columns, and computes every vector of a step for itself, so shuffles do all its sums.
// Once per step it writes its columns' dot products into the shared memory of every block, and waits for all the
// others'. tridiagonal_stages.hpp explains a step.
#include <tributary/linalg/cuda/tridiagonal_stages.hpp>

#include <tributary/device/gpu/native.hpp>
#include <tributary/kernels/factorise/reflector.hpp>
#include <tributary/kernels/team/fixed_team.hpp>
#include <tributary/linalg/cuda/cluster_exchange.hpp>
#include <tributary/linalg/cuda/warp_sums.hpp>

namespace tributary::linalg::cuda {
namespace cluster {
namespace {

using device::warp_size;

/// A warp's part of a matrix of order `Order`. A smaller matrix occupies its last rows and columns.
template <int Order, int Blocks, int Warps>
class WarpColumns {
 public:
  static constexpr int rows = Order / warp_size, cols = Order / (Blocks * Warps);
  /// For each column: its dot product with x, and its entry in the head's row.
  using Exchange = ClusterExchange<Order, Blocks>;

  __device__ __forceinline__ WarpColumns(const Reduction& reduction, Exchange& exchange)
      : reduction_(reduction), exchange_(exchange), padding_(Order - reduction.order) {
    const auto load = [&](int i, int j) { return i >= padding_ && j >= padding_ ? entry(i, j) : 0; };
#pragma unroll
    for (int r = 0; r < rows; ++r) {
      x_[r] = load(row(r), padding_);
#pragma unroll
      for (int c = 0; c < cols; ++c) a_[r][c] = load(row(r), first_col() + c);
    }
    own_x_ = load(own_col(), padding_);
    if (warp() == 0 && lane() == 0) reduction.diagonal[0] = reduction.matrix[0];
  }

  /// Runs the steps whose heads are in rows up to `last_head`. The loop over a lane's rows is unrolled, so that all
  /// registers have fixed indices, and finished rows cost nothing.
  template <int First, int End>
  __device__ __forceinline__ void run(int last_head) {
    const int end = min(last_head + 1, (First + 1) * warp_size);
#pragma unroll 1
    for (int head = max(padding_ + 1, First * warp_size); head < end; ++head) step<First>(head);
    if constexpr (First + 1 < End) run<First + 1, End>(last_head);
  }

  /// Applies the last step's update, and stores the matrix from row and column `First * warp_size` on.
  template <int First>
  __device__ __forceinline__ void store() {
#pragma unroll
    for (int c = 0; c < cols; ++c) {
      const double v = __shfl_sync(all_lanes, own_v_, c), w = __shfl_sync(all_lanes, own_w_, c);
      if (first_col() < First * warp_size) continue;
#pragma unroll
      for (int r = First; r < rows; ++r) entry(row(r), first_col() + c) = updated(a_[r][c], v_[r], w_[r], v, w);
    }
  }

 private:
  __device__ static int lane() {
    return threadIdx.x % warp_size;
  }
  __device__ static int warp() {
    return blockIdx.x * Warps + threadIdx.x / warp_size;
  }
  __device__ static int row(int r) {
    return r * warp_size + lane();
  }
  __device__ static int first_col() {
    return warp() * cols;
  }
  __device__ static int own_col() {
    return first_col() + lane() % cols;
  }
  __device__ double& entry(int i, int j) const {
    return reduction_.matrix[i - padding_ + (j - padding_) * reduction_.stride];
  }

  /// One step, whose head is in the lanes' row `First`.
  template <int First>
  __device__ __forceinline__ void step(int head) {
    const int k = head - 1 - padding_;
    const double alpha = __shfl_sync(all_lanes, x_[First], head % warp_size);
    if (row(First) <= head) x_[First] = 0;
    double dots[cols], own_head_entry = 0;
#pragma unroll
    for (int c = 0; c < cols; ++c) {
      const double v = __shfl_sync(all_lanes, own_v_, c), w = __shfl_sync(all_lanes, own_w_, c);
      dots[c] = 0;
#pragma unroll
      for (int r = First; r < rows; ++r) {
        a_[r][c] = updated(a_[r][c], v_[r], w_[r], v, w);
        dots[c] += a_[r][c] * x_[r];
      }
      const double head_entry = __shfl_sync(all_lanes, a_[First][c], head % warp_size);
      if (lane() % cols == c) own_head_entry = head_entry;
    }
    const double squares = warp_sum(dot<First>(x_, x_));
    exchange_.template send<cols>(k, own_col(), {warp_sums(dots), own_head_entry});

    const kernels::Reflector reflector(alpha, squares);
    const auto u_of = [&](int i, double x) { return i > head ? x * reflector.scale : i == head ? 1 : 0; };
#pragma unroll
    for (int r = First; r < rows; ++r) v_[r] = r == First ? u_of(row(r), x_[r]) : x_[r] * reflector.scale;
    own_v_ = u_of(own_col(), own_x_);

    // Until the shift is known, w holds A u, and x holds the head's column.
    const double2* const received = exchange_.receive(k);
    const auto product = [&](double2 pair) { return pair.y + reflector.scale * pair.x; };
#pragma unroll
    for (int r = First; r < rows; ++r) {
      const double2 pair = received[row(r)];
      w_[r] = r == First && row(r) < head ? 0 : product(pair);
      x_[r] = pair.y;
    }
    const double2 at_head = received[head], own = received[own_col()];
    const double tau = reflector.tau, shift = tau * tau / 2 * warp_sum(dot<First>(w_, v_));
    const double head_w = tau * product(at_head) - shift;
#pragma unroll
    for (int r = First; r < rows; ++r) {
      w_[r] = tau * w_[r] - shift * v_[r];
      x_[r] = x_[r] - v_[r] * head_w - w_[r];
    }
    own_w_ = own_col() < head ? 0 : tau * product(own) - shift * own_v_;
    own_x_ = own.y - own_v_ * head_w - own_w_;

    if (warp() == Blocks * Warps - 1 && lane() == 0) {
      reduction_.off_diagonal[k] = reflector.beta;
      reduction_.diagonal[k + 1] = at_head.y - 2 * head_w;
      if (reduction_.tau != nullptr) reduction_.tau[k] = tau;
    }
    if (reduction_.tau != nullptr && lane() < cols && own_col() > head) entry(own_col(), head - 1) = own_v_;
  }

  template <int First>
  __device__ __forceinline__ static double dot(const double (&left)[rows], const double (&right)[rows]) {
    double sums[2] = {};
#pragma unroll
    for (int r = First; r < rows; ++r) sums[r % 2] += left[r] * right[r];
    return First + 1 == rows ? sums[First % 2] : sums[0] + sums[1];
  }

  const Reduction& reduction_;
  Exchange& exchange_;
  const int padding_;
  double a_[rows][cols], x_[rows], v_[rows] = {}, w_[rows] = {};
  double own_x_, own_v_ = 0, own_w_ = 0;  // the same vectors' elements in row `own_col()`
};

template <int Order, int Blocks, int Warps, int Remaining>
__global__ void __launch_bounds__(Warps* warp_size, 1) reduce_columns(const __grid_constant__ Reduction reduction) {
  using Warp = WarpColumns<Order, Blocks, Warps>;
  constexpr int done = (Order - Remaining) / warp_size;
  __shared__ typename Warp::Exchange exchange;
  exchange.open();
  Warp warp(reduction, exchange);
  warp.template run<0, kernels::min(done + 1, Warp::rows)>(kernels::min(Order - Remaining, Order - 1));
  if constexpr (Remaining > 0) warp.template store<done>();
  exchange.close();
}

/// The launch of one kernel as a single cluster.
template <int Order, int Blocks, int Warps, int Remaining>
struct Launch {
  static constexpr auto kernel = reduce_columns<Order, Blocks, Warps, Remaining>;

  explicit Launch(cudaStream_t stream) {
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim = {Blocks, 1, 1};
    config = {dim3(Blocks), dim3(Warps * warp_size), 0, stream, &attribute, Blocks > 1 ? 1U : 0U};
  }

  static bool is_possible() {
    if (Blocks == 1) return true;
    cudaFuncAttributes compiled{};
    device::check(cudaFuncGetAttributes(&compiled, kernel), "cudaFuncGetAttributes");
    if (compiled.ptxVersion < 90) return false;
    const Launch launch(nullptr);
    int clusters = 0;
    const bool is_known =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1) == cudaSuccess &&
        cudaOccupancyMaxActiveClusters(&clusters, kernel, &launch.config) == cudaSuccess;
    if (!is_known) cudaGetLastError();  // a device without clusters of this size reports an error
    return is_known && clusters > 0;
  }

  cudaLaunchAttribute attribute{};
  cudaLaunchConfig_t config{};
};

constexpr int stage_count = std::size(tuning::cluster_stages);

template <int Stage>
constexpr int remaining_after = Stage + 1 < stage_count ? tuning::cluster_stages[(Stage + 1) % stage_count].order : 0;

template <int Stage>
using StageLaunch = Launch<tuning::cluster_stages[Stage].order, tuning::cluster_stages[Stage].blocks,
                           tuning::cluster_stages[Stage].warps, remaining_after<Stage>>;

/// The order of the first stage from which on the device can run them all.
template <int Stage = 0>
int max_order() {
  if constexpr (Stage + 1 < stage_count) {
    const int later = max_order<Stage + 1>();
    if (later < remaining_after<Stage> || !StageLaunch<Stage>::is_possible()) return later;
  }
  return tuning::cluster_stages[Stage].order;
}

template <int Stage = 0>
void run_stages(const Stream& stream, Reduction reduction) {
  if (reduction.order > remaining_after<Stage>) {
    const StageLaunch<Stage> launch(native(stream.instance()));
    device::check(cudaLaunchKernelEx(&launch.config, launch.kernel, reduction), "cudaLaunchKernelEx");
    reduction = reduction.rest(remaining_after<Stage>);
  }
  if constexpr (Stage + 1 < stage_count) run_stages<Stage + 1>(stream, reduction);
}

}  // namespace
}  // namespace cluster

int max_cluster_order() {
  static const int order = cluster::max_order();
  return order;
}

void reduce_in_cluster(const Stream& stream, Reduction reduction) {
  cluster::run_stages(stream, reduction);
}

}  // namespace tributary::linalg::cuda
