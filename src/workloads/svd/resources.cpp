#include <tributary/workloads/svd/resources.hpp>

#include <algorithm>

#include <tributary/device/random.hpp>

namespace tributary::svd {

Index effective_block_rows(const Problem& problem, int ranks) {
  const Index most_rows = share_of(problem.rows, ranks, 0).count;
  return std::clamp(problem.block_rows, share_of(most_rows, most_blocks, 0).count, most_rows);
}

template <class Real>
Index StreamResources<Real>::stack_rows(const Problem& problem, int ranks) {
  const Index own =
      std::min(share_of(problem.rows, ranks, 0).count, effective_block_rows(problem, ranks) + problem.cols);
  return std::max(own, ranks > 1 ? 2 * problem.cols : 0);
}

template <class Real>
linalg::Capacity StreamResources<Real>::capacity(const Problem& problem, int ranks) {
  const bool may_need_qr = problem.method == Method::automatic || problem.method == Method::tsqr;
  return {problem.cols, may_need_qr ? stack_rows(problem, ranks) : 0, problem.vectors};
}

template <class Real>
StreamResources<Real>::StreamResources(const Stream& queue, comm::Communicator& transport, const Problem& whole)
    : stream(queue),
      comm(transport),
      problem(whole),
      own_rows(comm.world().share(problem.rows).count),
      block_rows(effective_block_rows(problem, comm.world().size())),
      dense(linalg::make_dense<Real>(stream, problem.linalg, capacity(problem, comm.world().size()))),
      stack("tributary::svd::stack", stack_rows(problem, comm.world().size()) * problem.cols),
      r("tributary::svd::r", problem.cols * problem.cols),
      spare("tributary::svd::spare", problem.cols * problem.cols),
      probe("tributary::svd::probe", problem.cols),
      image("tributary::svd::image", block_rows) {
  const Random random(0, 0);
  std::vector<Real> entries(problem.cols);
  for (Index j = 0; j < problem.cols; ++j)
    entries[j] = static_cast<Real>(random.sign(2 * j) * (0.5 + random.unit(2 * j + 1)));
  upload(stream, probe.data(), entries);
}

template <class Real>
Task<Real>::Task(const Problem& problem, Index own_rows)
    : cols(problem.cols),
      gram("tributary::svd::gram", cols * (cols + 1)),
      report("tributary::svd::report", 3 * cols + 1),
      u("tributary::svd::u", problem.vectors ? own_rows * cols : 0),
      vt("tributary::svd::vt", problem.vectors ? cols * cols : 0),
      failed("tributary::svd::failed", 1) {}

template struct StreamResources<float>;
template struct StreamResources<double>;
template struct Task<float>;
template struct Task<double>;

}  // namespace tributary::svd
