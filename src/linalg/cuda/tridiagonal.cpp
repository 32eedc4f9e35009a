// cuSOLVER's sytrd launches several kernels per column, so at order 1,000 it is bound by their latency. Here each
// block keeps some whole columns in shared memory for the entire reduction, and the blocks meet once per column.
#include <tributary/linalg/cuda/tridiagonal.hpp>

#include <algorithm>
#include <cstdlib>

#include <tributary/device/cuda/native.hpp>
#include <tributary/device/runtime.hpp>

namespace tributary::linalg::cuda {
namespace {

constexpr int warp = 32;
constexpr unsigned all_lanes = 0xffffffff;
constexpr int rows_per_thread = 4;
constexpr int max_threads = max_resident_order / rows_per_thread;
constexpr int max_warps = max_threads / warp;
constexpr int group = 8;  // columns whose dot products share one round of shuffles

struct Problem {
  double* matrix;
  double* diagonal;
  double* beside;
  double2* mailbox;  // for each step and live column: its entry of p, and its entry in the next row
  int order;
  int columns;  // per block; block b has columns b, b + blocks, ...
  int spilled;  // the first of them, which are finished soonest, stay in global memory
};

__device__ double block_sum(double value, double* partials) {
  for (int distance = warp / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(all_lanes, value, distance);
  if (threadIdx.x % warp == 0) partials[threadIdx.x / warp] = value;
  __syncthreads();
  double sum = 0;
  for (int i = 0; i < blockDim.x / warp; ++i) sum += partials[i];
  return sum;
}

/// Sums each of `values` over the warp. Lane l returns the sum of values[l % group].
__device__ double warp_sums(double (&values)[group]) {
#pragma unroll
  for (int half = group / 2; half > 0; half /= 2) {
    const bool is_upper = (threadIdx.x & half) != 0;
#pragma unroll
    for (int i = 0; i < half; ++i) {
      const double given = is_upper ? values[i] : values[i + half];
      values[i] = (is_upper ? values[i + half] : values[i]) + __shfl_xor_sync(all_lanes, given, half);
    }
  }
  for (int distance = group; distance < warp; distance *= 2) {
    values[0] += __shfl_xor_sync(all_lanes, values[0], distance);
  }
  return values[0];
}

// The mailbox starts as all ones and each slot is written once, so a value is its own flag and needs no fence.
__device__ bool is_empty(double slot) {
  return __double_as_longlong(slot) == -1;
}

__device__ void post(double2* slot, double first, double second) {
  const auto plain = [](double value) { return is_empty(value) ? nan("") : value; };
  asm volatile("st.volatile.global.v2.f64 [%0], {%1, %2};" ::"l"(slot), "d"(plain(first)), "d"(plain(second)));
}

__device__ double2 peek(const double2* slot) {
  double2 mail;
  asm volatile("ld.volatile.global.v2.f64 {%0, %1}, [%2];" : "=d"(mail.x), "=d"(mail.y) : "l"(slot));
  return mail;
}

/// a - (v_i w_j + w_i v_j), unfused, so that entries (i, j) and (j, i) stay equal to the last bit.
__device__ double updated(double a, double v_i, double w_i, double v_j, double w_j) {
  return a - __dadd_rn(__dmul_rn(v_i, w_j), __dmul_rn(w_i, v_j));
}

/// Step k reflects column k with (u, tau), and forms p = tau A u in the pass that applies the previous step's update
/// A -= v wT + w vT. Every block computes the vectors for itself; a thread holds the same rows of each.
__global__ void __launch_bounds__(max_threads) reduce_columns(Problem problem) {
  extern __shared__ double shared[];
  __shared__ double norm_parts[max_warps], dot_parts[max_warps], first_x, first_p;
  const int n = problem.order, columns = problem.columns, warps = blockDim.x / warp;
  double* const own_v = shared;
  double* const own_w = own_v + columns;
  double* const next_row = own_w + columns;
  double* const column_parts = next_row + columns;
  double* const resident = column_parts + columns * warps;
  const auto index_of = [&](int c) -> int { return blockIdx.x + c * gridDim.x; };
  const auto column_of = [&](int c) {
    return c < problem.spilled ? problem.matrix + index_of(c) * n : resident + (c - problem.spilled) * n;
  };
  const int last_column = index_of((n - 1 - blockIdx.x) / gridDim.x);

  int row[rows_per_thread], own_slot[rows_per_thread];
  double x[rows_per_thread], v[rows_per_thread] = {}, w[rows_per_thread] = {};
#pragma unroll
  for (int r = 0; r < rows_per_thread; ++r) {
    const int i = threadIdx.x + r * blockDim.x;
    row[r] = i < n ? i : -1;
    own_slot[r] = i < n && i % gridDim.x == blockIdx.x ? i / gridDim.x : -1;
    x[r] = i < n ? problem.matrix[i] : 0;
    for (int c = problem.spilled; i < n && index_of(c) < n; ++c) column_of(c)[i] = problem.matrix[index_of(c) * n + i];
  }

  double2* mail = problem.mailbox;  // indexed by column
  for (int k = 0;; mail += n - 1 - k, ++k) {
    double squares = 0;
#pragma unroll
    for (int r = 0; r < rows_per_thread; ++r) {
      if (row[r] == k && last_column == n - 1) problem.diagonal[k] = x[r];
      if (row[r] == k + 1) first_x = x[r];
      if (row[r] > k + 1) squares += x[r] * x[r];
      if (own_slot[r] >= 0) own_v[own_slot[r]] = v[r], own_w[own_slot[r]] = w[r];
    }
    if (k == last_column) return;
    squares = block_sum(squares, norm_parts);
    const double alpha = first_x;
    const bool is_reduced = squares < 1e-290;  // nearer to underflow, the reflector would not be orthogonal
    const double beta = is_reduced ? alpha : -copysign(sqrt(alpha * alpha + squares), alpha);
    const double tau = is_reduced ? 0 : (beta - alpha) / beta, scale = is_reduced ? 0 : 1 / (alpha - beta);
    if (threadIdx.x == 0 && last_column == n - 1) problem.beside[k] = beta;
    double u[rows_per_thread];
#pragma unroll
    for (int r = 0; r < rows_per_thread; ++r) u[r] = row[r] > k + 1 ? x[r] * scale : row[r] == k + 1 ? 1 : 0;

    const auto is_live = [&](int c) { return index_of(c) > k && index_of(c) < n; };
    for (int first = 0; first < columns; first += group) {
      if (index_of(first + group - 1) <= k) continue;
      double a[group][rows_per_thread], dots[group] = {};
#pragma unroll
      for (int c = 0; c < group; ++c) {
#pragma unroll
        for (int r = 0; r < rows_per_thread; ++r) {
          a[c][r] = is_live(first + c) && row[r] > k ? column_of(first + c)[row[r]] : 0;
        }
      }
#pragma unroll
      for (int c = 0; c < group; ++c) {
        if (!is_live(first + c)) continue;
        const double v_j = own_v[first + c], w_j = own_w[first + c];
#pragma unroll
        for (int r = 0; r < rows_per_thread; ++r) {
          if (row[r] <= k) continue;
          const double entry = updated(a[c][r], v[r], w[r], v_j, w_j);
          column_of(first + c)[row[r]] = entry;
          if (row[r] == k + 1) next_row[first + c] = entry;
          dots[c] += entry * u[r];
        }
      }
      const double dot = warp_sums(dots);
      if (threadIdx.x % warp < group) column_parts[threadIdx.x / warp * columns + first + threadIdx.x % warp] = dot;
    }
    __syncthreads();
    for (int c = threadIdx.x; c < columns; c += blockDim.x) {
      if (!is_live(c)) continue;
      double dot = 0;
      for (int i = 0; i < warps; ++i) dot += column_parts[i * columns + c];
      post(mail + index_of(c), tau * dot, next_row[c]);
    }

    double2 got[rows_per_thread] = {};
    for (bool is_missing = true; is_missing;) {
      is_missing = false;
#pragma unroll
      for (int r = 0; r < rows_per_thread; ++r) {
        if (row[r] > k) got[r] = peek(mail + row[r]);
      }
#pragma unroll
      for (int r = 0; r < rows_per_thread; ++r) is_missing |= is_empty(got[r].x) || is_empty(got[r].y);
    }
    double p_dot_u = 0;
#pragma unroll
    for (int r = 0; r < rows_per_thread; ++r) {
      p_dot_u += got[r].x * u[r];
      if (row[r] == k + 1) first_p = got[r].x;
    }
    const double shift = tau / 2 * block_sum(p_dot_u, dot_parts);
    const double first_w = first_p - shift;
#pragma unroll
    for (int r = 0; r < rows_per_thread; ++r) {
      v[r] = u[r];
      w[r] = got[r].x - shift * u[r];
      x[r] = updated(got[r].y, v[r], w[r], 1, first_w);
    }
  }
}

/// The shared memory that a block may use beside the kernel's fixed part.
int grant_shared_memory() {
  int most = 0;
  device::check(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, ExecutionSpace().cuda_device()),
                "cudaDeviceGetAttribute");
  most -= 1024;
  device::check(cudaFuncSetAttribute(reduce_columns, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
                "cudaFuncSetAttribute");
  return most;
}

}  // namespace

void tridiagonalise(const Stream& stream, double* matrix, Index order, double* diagonal, double* beside,
                    double* mailbox) {
  static const int shared_doubles = grant_shared_memory() / sizeof(double);
  const auto in_units = [](int count, int unit) { return (count + unit - 1) / unit; };
  const int n = static_cast<int>(order);
  const int blocks = std::min(in_units(n, std::getenv("X_COLS") ? std::atoi(std::getenv("X_COLS")) : group), device::properties().multiprocessors);
  const int warps = in_units(n, rows_per_thread * warp);
  const int columns = in_units(in_units(n, blocks), group) * group;
  const int fixed = columns * (3 + warps);
  const int resident = std::min(columns, (shared_doubles - fixed) / n);
  Problem problem{matrix, diagonal, beside, reinterpret_cast<double2*>(mailbox), n, columns, columns - resident};

  const device::Operation operation(stream, "tributary::linalg::tridiagonalise");
  stream.poison(mailbox, mailbox_size(order));
  void* arguments[] = {&problem};
  // The blocks wait for each other, so all must be resident at once, which a cooperative launch guarantees.
  device::check(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(reduce_columns), blocks, warps * warp, arguments,
                                            (fixed + resident * n) * sizeof(double), native(stream.instance())),
                "cudaLaunchCooperativeKernel");
}

}  // namespace tributary::linalg::cuda
