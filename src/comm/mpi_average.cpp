#include <tributary/comm/mpi_calls.hpp>
#include <tributary/device/kernels.hpp>

namespace tributary::comm::mpi {
namespace {

template <class T>
void divide(const Stream& stream, T* sums, Index count, int ranks) {
  for_each(
      stream, "tributary::comm::average", count, KOKKOS_LAMBDA(Index i) { sums[i] = static_cast<T>(sums[i] / ranks); });
}

}  // namespace

void finish_average(const Stream& stream, void* sums, Index count, Type type, int ranks) {
  visit(type, [&](auto zero) { divide(stream, static_cast<decltype(zero)*>(sums), count, ranks); });
}

}  // namespace tributary::comm::mpi
