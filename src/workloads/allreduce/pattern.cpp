#include <tributary/workloads/allreduce/pattern.hpp>

#include <tributary/device/kernels.hpp>
#include <tributary/workloads/allreduce/terms.hpp>

namespace tributary::allreduce {
namespace {

template <class T>
void fill_as(const Stream& stream, Terms<> terms, int rank, T* data, Index count) {
  for_each(
      stream, "tributary::allreduce::fill", count,
      KOKKOS_LAMBDA(Index i) { data[i] = static_cast<T>(terms.of(rank, i)); });
}

template <class T>
void count_wrong_as(const Stream& stream, Terms<> terms, const T* data, Index count, Index* wrong) {
  reduce(
      stream, "tributary::allreduce::count_wrong", count,
      KOKKOS_LAMBDA(Index i, Index & sum) { sum += terms.is_right(data[i], i) ? 0 : 1; }, Scalar<Index>(wrong));
}

}  // namespace

void fill(const Stream& stream, const Pattern& pattern, int rank, void* data, Index count) {
  visit(pattern.type, [&](auto zero) {
    fill_as(stream, Terms(pattern, pattern.draws), rank, static_cast<decltype(zero)*>(data), count);
  });
}

void count_wrong(const Stream& stream, const Pattern& pattern, const void* data, Index count, Index* wrong) {
  visit(pattern.type, [&](auto zero) {
    count_wrong_as(stream, Terms(pattern, pattern.draws), static_cast<const decltype(zero)*>(data), count, wrong);
  });
}

}  // namespace tributary::allreduce
