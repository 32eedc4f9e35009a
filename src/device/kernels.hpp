#pragma once

#include <tributary/device/activity.hpp>
#include <tributary/device/kokkos_compat.hpp>
#include <tributary/device/stream.hpp>

/// Views and launches: what a file of Kokkos kernels includes.
namespace tributary {

using ExecutionSpace = Kokkos::DefaultExecutionSpace;
using MemorySpace = ExecutionSpace::memory_space;
inline constexpr bool runs_on_host = std::is_same_v<ExecutionSpace, Kokkos::DefaultHostExecutionSpace>;

struct device::Instance {
  ExecutionSpace space;
};

template <class T>
using Vector = Kokkos::View<T*, Kokkos::LayoutRight, MemorySpace>;
template <class T>
using ConstVector = Vector<const T>;

/// A matrix whose rows are contiguous.
template <class T>
using Rows = Kokkos::View<T**, Kokkos::LayoutRight, MemorySpace>;
template <class T>
using ConstRows = Rows<const T>;

/// A new View with whatever its memory held.
template <class View, class... Extents>
View uninitialised(const char* label, Extents... extents) {
  return View(Kokkos::view_alloc(Kokkos::WithoutInitializing, std::string(label)), extents...);
}

/// The first `width` columns of `count` rows that lie `stride` apart at `data`, which the View does not own.
template <class T>
Rows<T> rows_at(T* data, Index count, Index width, Index stride) {
  return Kokkos::subview(Rows<T>(data, count, stride), Kokkos::ALL, Kokkos::pair<Index, Index>(0, width));
}

/// Sixteen bytes, or one element, that a GPU thread moves with one instruction.
template <class T, int Width = 16 / sizeof(T)>
struct alignas(Width * sizeof(T)) Pack {
  T at[Width];
};

/// Whether rows of `width` elements, `stride` apart, consist of aligned Packs.
template <class T>
bool is_packed(const T* data, Index width, Index stride) {
  return (reinterpret_cast<std::uintptr_t>(data) | width * sizeof(T) | stride * sizeof(T)) % 16 == 0;
}

using Range = Kokkos::RangePolicy<ExecutionSpace, Kokkos::IndexType<Index>>;
using Teams = Kokkos::TeamPolicy<ExecutionSpace>;
using Team = Teams::member_type;

/// Queues `kernel` over `policy`, which must name the stream's instance.
template <class Policy, class Kernel>
void launch(const Stream& stream, const char* label, const Policy& policy, const Kernel& kernel) {
  const device::Operation operation(stream, label);
  stream.submit([=] { Kokkos::parallel_for(label, policy, kernel); });
}

/// Queues `kernel(i)` for every i below `count`.
template <class Kernel>
void for_each(const Stream& stream, const char* label, Index count, const Kernel& kernel) {
  if (count > 0) launch(stream, label, Range(stream.instance().space, 0, count), kernel);
}

/// Queues a reduction, whose `result` must be in device memory: one on the host would make it wait.
template <class Kernel, class Result>
void reduce(const Stream& stream, const char* label, Index count, const Kernel& kernel, const Result& result) {
  const device::Operation operation(stream, label);
  const Range range(stream.instance().space, 0, count);
  stream.submit([=] { Kokkos::parallel_reduce(label, range, kernel, result); });
}

/// One number in device memory, as the result of a reduction.
template <class T>
using Scalar = Kokkos::View<T, MemorySpace, Kokkos::MemoryUnmanaged>;

/// `league` teams for work that a team shares through TeamThreadRange: one thread each on the host.
inline Teams teams(const Stream& stream, Index league) {
  return {stream.instance().space, static_cast<int>(league), runs_on_host ? 1 : 128};
}

}  // namespace tributary
