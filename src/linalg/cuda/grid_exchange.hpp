#pragma once

/// Doubles that the blocks of a cooperative launch pass to each other through global memory, once per step.
///
/// A flag beside the data would need a memory fence, which takes as long again as the exchange. So the lowest bit of
/// each number is its own flag, at the cost of one more rounding error. Even and odd steps use different slots, and the
/// bit alternates between the uses of a slot. The slots must start with all bits set, and a slot that is read in one
/// step must also have been written two steps before.
namespace tributary::linalg::cuda {

__device__ __forceinline__ void publish(double* slot, int step, double value) {
  const long long bits = (__double_as_longlong(value) & ~1LL) | (step >> 1 & 1);
  asm volatile("st.relaxed.gpu.global.b64 [%0], %1;" ::"l"(slot), "l"(bits));
}

/// Waits for this step's values in the slots `first[i * Stride]` for which `is_wanted(i)`. The other values are zero.
template <int Stride, int Count, class IsWanted>
__device__ __forceinline__ void await(const double* first, int step, double (&values)[Count], IsWanted is_wanted) {
  const int flag = step >> 1 & 1;
  long long bits[Count];
#pragma unroll
  for (int i = 0; i < Count; ++i) bits[i] = flag;
  int missing = 0;
  do {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (is_wanted(i)) asm volatile("ld.relaxed.gpu.global.b64 %0, [%1];" : "=l"(bits[i]) : "l"(first + i * Stride));
    }
    // This is missing |= bits ^ flag, as a chain that starts at the last load. Otherwise the compiler may test some
    // values before it issues the other loads, and each such test waits for the L2 cache.
    missing = 0;
#pragma unroll
    for (int i = Count - 1; i >= 0; --i)
      asm("lop3.b32 %0, %0, %1, %2, 0xf6;" : "+r"(missing) : "r"(static_cast<int>(bits[i])), "r"(flag));
  } while ((missing & 1) != 0);
#pragma unroll
  for (int i = 0; i < Count; ++i) values[i] = __longlong_as_double(bits[i] & ~1LL);
}

}  // namespace tributary::linalg::cuda
