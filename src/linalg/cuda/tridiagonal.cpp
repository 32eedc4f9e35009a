// Each column of a reduction depends on all before it, so its time is mostly the latency of one exchange of vectors per
// column. cuSOLVER's sytrd pays several kernel launches for that. Here the matrix stays in registers and shared memory,
// and moves to fewer multiprocessors as it shrinks, because those can exchange vectors sooner: first the whole device,
// through the L2 cache; then one cluster, through distributed shared memory; and last one block.
#include <tributary/linalg/cuda/tridiagonal.hpp>

#include <algorithm>

#include <tributary/device/activity.hpp>
#include <tributary/linalg/cuda/tridiagonal_stages.hpp>

namespace tributary::linalg::cuda {

bool supports_tridiagonalise(Index order) {
  return order <= max_cluster_order() || supports_tiles(order);
}

Index tridiagonalise_work_size(Index order) {
  return order <= max_cluster_order() ? 0 : tiles_work_size(std::min(order, tuning::tiles_max_order));
}

void tridiagonalise(const Stream& stream, const Reduction& reduction, double* work, Index concurrent_streams) {
  const device::Operation operation(stream, "tributary::linalg::tridiagonalise");
  const int remaining = std::min(reduction.order, max_cluster_order());
  if (reduction.order > remaining) reduce_in_tiles(stream, reduction, remaining, work, concurrent_streams);
  reduce_in_cluster(stream, reduction.rest(remaining));
}

}  // namespace tributary::linalg::cuda
