// The fused kernel for CPUs. A thread takes a few rows at a time: their dot products bring them into the first-level
// cache, and the gradient reads them from there. Both loops prefetch, so that memory stays busy throughout.
#include <algorithm>
#include <cstring>

#include <tributary/device/runtime.hpp>
#include <tributary/workloads/logreg/pass.hpp>

namespace tributary::logreg {
namespace {

// Enough independent sums to hide the latency of a multiply-add, with registers to spare.
constexpr int tile_rows = 8;
constexpr Index line_bytes = 64;

#if defined(__AVX512F__)
constexpr Index register_bytes = 64;
#elif defined(__AVX__)
constexpr Index register_bytes = 32;
#else
constexpr Index register_bytes = 16;
#endif

/// One SIMD register. Kokkos 3.4 has no such type, and the compilers' own works on every CPU.
template <class Real>
struct Simd {
  static constexpr Index width = register_bytes / sizeof(Real);
  typedef Real Type __attribute__((vector_size(register_bytes)));

  static Type load(const Real* from) {
    Type lanes;
    std::memcpy(&lanes, from, sizeof lanes);
    return lanes;
  }

  static Real sum(Type lanes) {
    Real total = 0;
#pragma omp simd reduction(+ : total)
    for (int i = 0; i < width; ++i) total += lanes[i];
    return total;
  }
};

/// Adds `Count` rows from `first` to `sums`, and prefetches as much memory from `ahead`.
template <int Count, class Real>
void add_rows(const Pass<Real>& pass, Index first, const char* ahead, LossSum<Real>& loss, double* sums) {
  using Lanes = Simd<Real>;
  const Real* x = pass.features + first * pass.stride;
  const Index stride = pass.stride, cols = pass.cols, whole = cols - cols % Lanes::width;
  const auto prefetch = [&](Index bytes) {
    for (Index done = 0; done < bytes; done += line_bytes, ahead += line_bytes) __builtin_prefetch(ahead);
  };
  const char* const ahead_end = ahead + Count * cols * sizeof(Real);

  typename Lanes::Type dots[Count] = {};
  for (Index j = 0; j < whole; j += Lanes::width) {
    prefetch(Count * register_bytes / 4);
    const auto weights = Lanes::load(pass.weights + j);
    for (int r = 0; r < Count; ++r) dots[r] += Lanes::load(x + r * stride + j) * weights;
  }
  Real residuals[Count];
  const Index left_for_exp = ahead_end - ahead - whole * Count * static_cast<Index>(sizeof(Real)) / 4;
  for (int r = 0; r < Count; ++r) {
    prefetch(left_for_exp / Count / line_bytes * line_bytes);
    Real z = Lanes::sum(dots[r]) + (pass.intercept != nullptr ? *pass.intercept : 0);
    for (Index j = whole; j < cols; ++j) z += x[r * stride + j] * pass.weights[j];
    residuals[r] = loss.add(z, pass.labels[first + r]);
    sums[0] += residuals[r];
  }
  for (Index j = 0; j < whole; j += Lanes::width) {
    prefetch(Count * register_bytes / 4);
    typename Lanes::Type gradient = {};
    for (int r = 0; r < Count; ++r) gradient += Lanes::load(x + r * stride + j) * residuals[r];
#pragma omp simd
    for (int i = 0; i < Lanes::width; ++i) sums[1 + j + i] += gradient[i];
  }
  prefetch(ahead_end - ahead);
  for (Index j = whole; j < cols; ++j) {
    Real gradient = 0;
    for (int r = 0; r < Count; ++r) gradient += x[r * stride + j] * residuals[r];
    sums[1 + j] += gradient;
  }
}

template <class Real>
void add_share(const Pass<Real>& pass, Index first, Index end, double* slot) {
  // Neighbouring slots share cache lines, so narrow sums stay on the stack until the end.
  constexpr Index most_on_stack = 1024;
  double on_stack[most_on_stack + 2];
  double* const sums = pass.cols <= most_on_stack ? on_stack : slot;
  if (sums != slot) std::copy_n(slot, pass.cols + 2, sums);
  const Index lead = std::max<Index>(tile_rows, 4096 / (pass.stride * sizeof(Real)));
  LossSum<Real> loss;
  for (Index tile = 1; first + tile_rows <= end; first += tile_rows, ++tile) {
    const Real* ahead = pass.features + std::min(first + lead, pass.rows - tile_rows) * pass.stride;
    add_rows<tile_rows>(pass, first, reinterpret_cast<const char*>(ahead), loss, sums);
    if (tile % (LossSum<Real>::capacity / tile_rows) == 0) loss.total();
  }
  for (; first < end; ++first) add_rows<1>(pass, first, reinterpret_cast<const char*>(pass.features), loss, sums);
  sums[pass.cols + 1] += loss.total();
  if (sums != slot) std::copy_n(sums, pass.cols + 2, slot);
}

}  // namespace

Index most_slots() {
  return device::host_threads();
}

template <class Real>
Index run_pass(const Stream& stream, const Pass<Real>& pass) {
  const Index threads = std::min<Index>(pass.slots, stream.instance().space.concurrency());
  for_each(stream, fused_label, threads, [=](Index thread) {
    add_share(pass, pass.rows * thread / threads, pass.rows * (thread + 1) / threads,
              pass.partials + thread * (pass.cols + 2));
  });
  return threads;
}
template Index run_pass(const Stream&, const Pass<float>&);
template Index run_pass(const Stream&, const Pass<double>&);

}  // namespace tributary::logreg
