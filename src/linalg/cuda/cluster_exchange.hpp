#pragma once

#include <tributary/device/matrix_units.hpp>

namespace tributary::linalg::cuda {

/// An all-gather of `Length` pairs of doubles among the warps of a thread-block cluster, once per step. Each block
/// declares one in shared memory. Senders write straight into every block's copy, and an mbarrier there counts the
/// bytes, so a step costs one trip between multiprocessors and no cluster-wide barrier.
///
/// Every warp must send in every step. Two buffers are then enough: nobody can send step k + 2 before all warps have
/// sent step k + 1, and so have finished reading step k.
template <int Length, int Blocks>
class ClusterExchange {
 public:
  __device__ __forceinline__ void open() {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x < 2)
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(address(barriers_ + threadIdx.x)) : "memory");
    close();
    // Bytes may arrive before they are expected. A phase still cannot end without this arrival.
    if (threadIdx.x < 2) expect(threadIdx.x);
#endif
  }

  /// A block's shared memory must outlive all writes to it.
  __device__ __forceinline__ static void close() {
#if __CUDA_ARCH__ >= 900
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
#endif
  }

  /// Sends a warp's `Count` pairs. Lanes that are `Count` apart must pass the same arguments, and share the work.
  template <int Count>
  __device__ __forceinline__ void send([[maybe_unused]] int step, [[maybe_unused]] int index,
                                       [[maybe_unused]] double2 pair) {
#if __CUDA_ARCH__ >= 900
    constexpr int copies = device::warp_size / Count;
#pragma unroll
    for (int first = 0; first < Blocks; first += copies) {
      const unsigned block = first + threadIdx.x % device::warp_size / Count;
      if (Blocks % copies != 0 && block >= Blocks) break;
      asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.b64 [%0], {%1, %2}, [%3];" ::"r"(
                       remote_address(buffers_[step % 2] + index, block)),
                   "l"(__double_as_longlong(pair.x)), "l"(__double_as_longlong(pair.y)),
                   "r"(remote_address(barriers_ + step % 2, block))
                   : "memory");
    }
#endif
  }

  /// Waits for all pairs of this step.
  __device__ __forceinline__ const double2* receive(int step) {
#if __CUDA_ARCH__ >= 900
    for (unsigned is_complete = 0; is_complete == 0;) {
      asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                   : "=r"(is_complete)
                   : "r"(address(barriers_ + step % 2)), "r"(step / 2 % 2)
                   : "memory");
    }
    if (threadIdx.x == 0) expect(step % 2);
#endif
    return buffers_[step % 2];
  }

 private:
#if __CUDA_ARCH__ >= 900
  __device__ static unsigned address(const void* local) {
    return __cvta_generic_to_shared(local);
  }

  __device__ static unsigned remote_address(const void* local, unsigned block) {
    unsigned remote = 0;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address(local)), "r"(block));
    return remote;
  }

  __device__ void expect(int buffer) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address(barriers_ + buffer)),
                 "n"(Length * 16)
                 : "memory");
  }
#endif

  double2 buffers_[2][Length];
  unsigned long long barriers_[2];
};

/// The same within one block, on any GPU.
template <int Length>
class ClusterExchange<Length, 1> {
 public:
  __device__ static void open() {}
  __device__ static void close() {}

  template <int Count>
  __device__ __forceinline__ void send(int step, int index, double2 pair) {
    if (threadIdx.x % device::warp_size < Count) buffers_[step % 2][index] = pair;
  }

  __device__ __forceinline__ const double2* receive(int step) {
    __syncthreads();
    return buffers_[step % 2];
  }

 private:
  double2 buffers_[2][Length];
};

}  // namespace tributary::linalg::cuda
