#pragma once

#include <tributary/device/kernels.hpp>

namespace tributary::linalg {

/// Queues `kernel(i, j)` for every entry of a matrix with contiguous columns.
template <class Kernel>
void for_each_entry(const Stream& stream, const char* label, Index rows, Index cols, const Kernel& kernel) {
  // A host thread takes a run of one column, so that it divides once and its loop vectorises.
  constexpr Index run = runs_on_host ? 1024 : 1;
  const Index runs = (rows + run - 1) / run;
  for_each(
      stream, label, runs * cols, KOKKOS_LAMBDA(Index index) {
        const Index j = index / runs, first = (index - j * runs) * run;
        const Index end = first + run < rows ? first + run : rows;
        for (Index i = first; i < end; ++i) kernel(i, j);
      });
}

}  // namespace tributary::linalg
