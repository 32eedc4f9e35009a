#include <tributary/workloads/svd/tsqr.hpp>

#include <algorithm>
#include <cmath>

#include <tributary/linalg/elementwise.hpp>

namespace tributary::svd {

using linalg::Part;

template <class Real>
Tsqr<Real>::Tsqr(StreamResources<Real>& on) : on_(on) {
  const auto& world = on.comm.world();
  const Index n = on.problem.cols;
  Index stacked_rows = 0;
  const auto add = [&](Index bottom, Index first_row, int peer) {
    merges_.push_back({height_, bottom, first_row, peer});
    stacked_rows += height_ + bottom;
    height_ = std::min(n, height_ + bottom);
  };
  on.for_each_block([&](Index first, Index count) { add(count, first, -1); });
  for (int distance = 1; distance < world.size() && parent_ < 0; distance *= 2) {
    const auto start_of = [&](int rank) {
      return share_of(on.problem.rows, world.size(), std::min(rank, world.size())).first;
    };
    const int peer = world.rank() ^ distance;
    if (peer < world.rank()) {
      parent_ = peer;
    } else if (const Index rows = start_of(peer + distance) - start_of(peer); rows > 0) {
      add(std::min(n, rows), 0, peer);
    }
  }
  // Only the vectors need a merge's reflectors after the next has begun.
  const bool keep = on.problem.vectors;
  if (keep) reflectors_ = {"tributary::svd::reflectors", stacked_rows * n};
  taus_ = {"tributary::svd::taus", (keep ? std::ssize(merges_) : 1) * n};
  Real *stack = keep ? reflectors_.data() : on.stack.data(), *tau = taus_.data();
  for (auto& merge : merges_) {
    merge.stack = linalg::packed(stack, merge.top + merge.bottom, n);
    merge.tau = tau;
    if (keep) stack += merge.stack.rows * n, tau += n;
  }
}

template <class Real>
double Tsqr<Real>::bytes(const Problem& problem, int ranks) {
  const double n = problem.cols, rows = share_of(problem.rows, ranks, 0).count;
  const double merges = std::ceil(rows / effective_block_rows(problem, ranks)) + 2 * std::ceil(std::log2(ranks));
  return (problem.vectors ? rows + merges * (n + 1) : 1) * n * sizeof(Real);
}

template <class Real>
comm::Message Tsqr<Real>::message(int peer, linalg::Matrix<Real> matrix) const {
  return {peer, matrix.data, matrix.rows * matrix.cols * Index{sizeof(Real)}};
}

template <class Real>
linalg::Matrix<Real> Tsqr<Real>::rows_in(const Buffer<Real>& buffer, Index rows) const {
  return linalg::packed(buffer.data(), rows, on_.problem.cols);
}

template <class Real>
void Tsqr<Real>::reduce(Task<Real>& task) {
  const auto& stream = on_.stream;
  for (const auto& merge : merges_) {
    const auto bottom = merge.stack.row_block(merge.top, merge.bottom);
    linalg::copy<Real>(stream, rows_in(on_.r, merge.top), merge.stack.row_block(0, merge.top));
    if (merge.peer < 0) {
      linalg::copy(stream, task.a.row_block(merge.first_row, merge.bottom), bottom, Part::all, task.exponent);
    } else {
      on_.comm.receive(stream, message(merge.peer, rows_in(on_.spare, merge.bottom)));
      linalg::copy<Real>(stream, rows_in(on_.spare, merge.bottom), bottom);
    }
    on_.dense->qr(merge.stack, merge.tau, task.failed.data());
    linalg::copy<Real>(stream, merge.stack, rows_in(on_.r, std::min(task.cols, merge.stack.rows)), Part::upper);
  }
  if (parent_ >= 0) on_.comm.send(stream, message(parent_, rows_in(on_.r, height_)));
}

/// Takes R's left vectors, which the root has in its spare square, back down the tree.
template <class Real>
void Tsqr<Real>::expand(Task<Real>& task) {
  const auto& stream = on_.stream;
  const auto u = rows_in(task.u, on_.own_rows);
  if (parent_ >= 0) on_.comm.receive(stream, message(parent_, rows_in(on_.spare, height_)));
  for (auto merge = merges_.rbegin(); merge != merges_.rend(); ++merge) {
    const auto both = on_.block(merge->stack.rows), bottom = both.row_block(merge->top, merge->bottom);
    linalg::copy<Real>(stream, rows_in(on_.spare, std::min(task.cols, both.rows)), both);
    on_.dense->apply_q(merge->stack, merge->tau, both, task.failed.data());
    linalg::copy<Real>(stream, both, rows_in(on_.spare, merge->top));
    if (merge->peer < 0) {
      linalg::copy<Real>(stream, bottom, u.row_block(merge->first_row, merge->bottom));
    } else {
      linalg::copy<Real>(stream, bottom, rows_in(on_.r, merge->bottom));
      on_.comm.send(stream, message(merge->peer, rows_in(on_.r, merge->bottom)));
    }
  }
}

template <class Real>
void Tsqr<Real>::run(Task<Real>& task) {
  const bool vectors = on_.problem.vectors;
  const auto r = on_.square(on_.r);
  reduce(task);
  if (parent_ < 0 && vectors) {
    on_.dense->svd(r, task.values(), on_.square(on_.spare), on_.square(task.vt), task.failed.data());
  } else if (parent_ < 0) {
    on_.dense->singular_values(r, task.values(), task.failed.data());
  }
  if (vectors) expand(task);
  if (on_.comm.world().size() == 1) return;
  on_.comm.broadcast(on_.stream, task.values(), task.cols * sizeof(Real));
  if (vectors) on_.comm.broadcast(on_.stream, task.vt.data(), task.vt.size() * sizeof(Real));
}

template class Tsqr<float>;
template class Tsqr<double>;

}  // namespace tributary::svd
