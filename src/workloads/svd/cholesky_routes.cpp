#include <tributary/workloads/svd/cholesky_routes.hpp>

#include <algorithm>
#include <cmath>

#include <tributary/device/runtime.hpp>
#include <tributary/linalg/elementwise.hpp>
#include <tributary/workloads/svd/guard.hpp>

namespace tributary::svd {
namespace {

using linalg::Matrix;
using linalg::Op;
using linalg::Part;

constexpr const char* gram_label = "tributary::svd::gram";
constexpr const char* solve_label = "tributary::svd::solve";

/// The pieces that add to one partial Gram matrix.
constexpr int most_pieces = 16;

/// Sets the task's Gram matrix to this rank's part of it, from `rows(first, count)`, which may take `most` at a time.
/// The library adds as many rows as it can keep accurate, and such partial sums are joined with compensation.
/// An `image` gets the rows' product with the probe.
template <class Real, class Rows>
void form_gram(StreamResources<Real>& on, Task<Real>& task, Index most, Rows rows, Real* image = nullptr) {
  const Index accurate_rows = on.dense->gram_accuracy(task.cols).most_rows, size = task.gram.size();
  Index rows_added = 0, pieces_added = 0;
  bool is_first = true;  // which needs no joining
  const auto join = [&] {
    if (is_first) return;
    linalg::move_into_sum(on.stream, on.spare.data(), task.gram.data(), on.lost.data(), size);
  };
  on.stream.zero(task.gram.data(), size);
  on.for_each_piece(std::min(most, accurate_rows), [&](Index first, Index count) {
    if (rows_added + count > accurate_rows || pieces_added == most_pieces) {
      join();
      if (is_first) on.stream.zero(on.spare.data(), size), on.stream.zero(on.lost.data(), size);
      is_first = false;
      rows_added = pieces_added = 0;
    }
    const auto g = on.square(is_first ? task.gram : on.spare);
    image == nullptr
        ? on.dense->add_gram(gram_label, rows(first, count), g)
        : on.dense->add_gram_and_multiply(gram_label, rows(first, count), g, on.probe.data(), image + first);
    rows_added += count, ++pieces_added;
  });
  join();
}

template <class Real>
void report_diagonal(const StreamResources<Real>& on, const Task<Real>& task, Real* to) {
  const Index n = task.cols;
  linalg::copy<Real>(on.stream, {task.gram.data(), 1, n, n + 1}, linalg::packed(to, 1, n));
}

/// Replaces the Gram matrix by its Cholesky factor, and multiplies the stream's R by that.
template <class Real>
void factor_gram(StreamResources<Real>& on, Task<Real>& task, bool is_first, bool is_shifted) {
  constexpr double epsilon = std::numeric_limits<Real>::epsilon();
  const auto g = on.square(task.gram), r = on.square(on.r), product = on.square(on.spare);
  // The absolute part gives a column of zeros a pivot.
  if (is_shifted)
    linalg::shift_diagonal<Real>(on.stream, g, relative_shift<Real>(task.cols), epsilon * epsilon / safe_range<Real>);
  on.dense->cholesky(g, task.failed.data());
  linalg::copy<Real>(on.stream, g, g, Part::upper);
  if (!is_first) on.dense->multiply("tributary::svd::combine", Op::none, 1, g, r, 0, product);
  linalg::copy<Real>(on.stream, is_first ? g : product, r);
}

/// Gives every rank rank 0's left vectors, in the stream's spare square, and its Vt, in the task: ranks with different
/// hardware could choose different signs.
template <class Real>
Matrix<Real> shared_vectors(StreamResources<Real>& on, Task<Real>& task) {
  for (const auto& buffer : {on.spare, task.vt}) {
    if (on.comm.world().size() > 1) on.comm.broadcast(on.stream, buffer.data(), buffer.size() * sizeof(Real));
  }
  return on.square(on.spare);
}

/// Two shifted passes give R with RT R = AT A to within shift * sigma^2 + (shift * sigma_1)^2. That puts every value
/// within shift * sigma_1 at any condition number, although Q is not yet orthonormal, and Q is never stored.
template <class Real>
void cholqr_values(StreamResources<Real>& on, Task<Real>& task) {
  factor_gram(on, task, true, true);
  form_gram(on, task, on.cuts.copy_rows, [&](Index first, Index count) {
    on.dense->solve_right(solve_label, on.square(on.r), on.copied_rows(task, first, count));
    return on.block(count);
  });
  on.comm.sum(on.stream, task.gram.data(), task.gram.size());
  report_diagonal(on, task, task.last_diagonal());
  factor_gram(on, task, false, true);
  on.dense->singular_values(on.square(on.r), task.values(), task.failed.data());
}

/// Two shifted passes bring the condition number within reach of two plain ones, which make Q orthonormal.
template <class Real>
void cholqr_vectors(StreamResources<Real>& on, Task<Real>& task) {
  constexpr int passes = 4;
  const auto q = linalg::packed(task.u.data(), on.own_rows, task.cols), g = on.square(task.gram);
  task.copy_rows(on.stream, 0, q);
  for (int pass = 0; pass < passes; ++pass) {
    if (pass > 0) {
      form_gram(on, task, on.own_rows, [&](Index first, Index count) { return q.row_block(first, count); });
      on.comm.sum(on.stream, g.data, task.gram.size());
    }
    if (pass == passes - 1) {
      const auto departure = on.square(on.spare);
      linalg::copy<Real>(on.stream, g, departure, Part::upper);
      linalg::shift_diagonal<Real>(on.stream, departure, 0, -1);
      linalg::largest_magnitude<Real>(on.stream, departure, task.magnitude());
    }
    factor_gram(on, task, pass == 0, pass < 2);
    if (q.rows > 0) on.dense->solve_right(solve_label, g, q);
  }
  on.dense->svd(on.square(on.r), task.values(), on.square(on.spare), on.square(task.vt), task.failed.data());
  const auto left = shared_vectors(on, task);
  on.for_each_piece(on.cuts.copy_rows, [&](Index first, Index count) {
    linalg::copy<Real>(on.stream, q.row_block(first, count), on.block(count));
    on.dense->multiply("tributary::svd::vectors", Op::none, 1, on.block(count), left, 0, q.row_block(first, count));
  });
}

}  // namespace

template <class Real>
double relative_shift(Index cols) {
  // Rounding changes each entry of a Gram matrix by some tens of epsilon at most, at random, so its eigenvalues move
  // by sqrt(cols) times that. A larger change makes Cholesky fail, which is seen.
  return std::min(32 * std::sqrt(cols) * std::numeric_limits<Real>::epsilon(), promise<Real> / 4);
}

template <class Real>
void start_gram(StreamResources<Real>& on, Task<Real>& task) {
  // A CPU's copy should still be in its cache when it is read, with columns that are no power of two apart.
  const Index copied = device::build().runs_on_host ? std::min<Index>(on.cuts.copy_rows, 2032) : on.cuts.copy_rows;
  form_gram(
      on, task, task.needs_copy() ? copied : on.own_rows,
      [&](Index first, Index count) { return on.scaled_rows(task, first, count); },
      task.image.size() > 0 ? task.image.data() : nullptr);
}

template <class Real>
double gram_roundings(const StreamResources<Real>& on) {
  // The library's, then the pieces', the joining's, and the ranks', which a transport may add one after another.
  return on.dense->gram_accuracy(on.problem.cols).roundings + (most_pieces + 4 + on.comm.world().size()) / 2.0;
}

template <class Real>
void sum_gram(StreamResources<Real>& on, Task<Real>& task) {
  on.comm.sum(on.stream, task.gram.data(), task.gram.size());
  report_diagonal(on, task, task.first_diagonal());
}

template <class Real>
void gram(StreamResources<Real>& on, Task<Real>& task) {
  const auto g = on.square(on.r);
  linalg::copy<Real>(on.stream, on.square(task.gram), g, Part::symmetric);
  if (!on.problem.vectors) return on.dense->eigenvalues(g, task.values(), task.failed.data());
  on.dense->eigenvectors(g, task.values(), on.square(on.spare), on.square(task.vt), task.failed.data());
  const auto v = shared_vectors(on, task), u = linalg::packed(task.u.data(), on.own_rows, task.cols);
  linalg::divide_by_roots<Real>(on.stream, v, task.values());
  on.for_each_piece(on.cuts.copy_rows, [&](Index first, Index count) {
    on.dense->multiply("tributary::svd::vectors", Op::none, 1, on.scaled_rows(task, first, count), v, 0,
                       u.row_block(first, count));
  });
  probe_vectors(on, task);
}

template <class Real>
void cholqr(StreamResources<Real>& on, Task<Real>& task) {
  on.problem.vectors ? cholqr_vectors(on, task) : cholqr_values(on, task);
}

#define TRIBUTARY_INSTANTIATE(Real)                              \
  template double relative_shift<Real>(Index);                   \
  template void start_gram(StreamResources<Real>&, Task<Real>&); \
  template double gram_roundings(const StreamResources<Real>&);  \
  template void sum_gram(StreamResources<Real>&, Task<Real>&);   \
  template void gram(StreamResources<Real>&, Task<Real>&);       \
  template void cholqr(StreamResources<Real>&, Task<Real>&)
TRIBUTARY_INSTANTIATE(float);
TRIBUTARY_INSTANTIATE(double);
#undef TRIBUTARY_INSTANTIATE

}  // namespace tributary::svd
