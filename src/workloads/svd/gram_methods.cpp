#include <tributary/workloads/svd/gram_methods.hpp>

#include <algorithm>
#include <cmath>

#include <tributary/device/runtime.hpp>
#include <tributary/linalg/elementwise.hpp>
#include <tributary/workloads/svd/gram_error.hpp>

namespace tributary::svd {
namespace {

using linalg::Matrix;
using linalg::Op;
using linalg::Part;

constexpr const char* gram_label = "tributary::svd::gram";
constexpr const char* solve_label = "tributary::svd::solve";

/// At most this many pieces of the matrix are accumulated into one partial Gram matrix.
constexpr int max_pieces = 16;

/// Sets the task's Gram matrix to this rank's term of it. `add(first, count, g)` adds the term of those rows, at most
/// `max_rows` of them, to g. It can keep only `accurate_rows` rows accurate in one sum, so those partial sums are added
/// with compensated summation.
template <class Real, class Add>
void accumulate_gram(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task, Index max_rows, Index accurate_rows,
                     Add add) {
  const Index size = task.gram.size();
  Index rows_added = 0, pieces_added = 0;
  bool is_first = true;  // the first partial sum is accumulated directly in the result
  const auto add_partial_sum = [&] {
    if (is_first) return;
    linalg::move_into_sum(workspace.stream, workspace.temporary.data(), task.gram.data(), workspace.compensation.data(),
                          size);
  };
  workspace.stream.zero(task.gram.data(), size);
  workspace.for_each_piece(std::min(max_rows, accurate_rows), [&](Index first, Index count) {
    if (rows_added + count > accurate_rows || pieces_added == max_pieces) {
      add_partial_sum();
      if (is_first)
        workspace.stream.zero(workspace.temporary.data(), size),
            workspace.stream.zero(workspace.compensation.data(), size);
      is_first = false;
      rows_added = pieces_added = 0;
    }
    add(first, count, workspace.as_square(is_first ? task.gram : workspace.temporary));
    rows_added += count, ++pieces_added;
  });
  add_partial_sum();
}

/// The same by the dense library, for the rows that `rows(first, count)` supplies. If `probe_product` is not null, it
/// receives the rows' product with the probe vector.
template <class Real, class Rows>
void form_gram(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task, Index max_rows, Rows rows,
               Real* probe_product = nullptr) {
  const Index accurate_rows = workspace.dense->gram_accuracy(task.cols).most_rows;
  accumulate_gram(workspace, task, max_rows, accurate_rows, [&](Index first, Index count, Matrix<Real> g) {
    probe_product == nullptr ? workspace.dense->add_gram(gram_label, rows(first, count), g)
                             : workspace.dense->add_gram_and_multiply(gram_label, rows(first, count), g,
                                                                      workspace.probe.data(), probe_product + first);
  });
}

/// The same by the workspace's FusedGram, which centres the rows itself, and also does the work of `start_probe`.
template <class Real>
void form_fused_gram(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task) {
  auto& fused = *workspace.fused_gram;
  workspace.used_fused_gram = true;
  workspace.stream.zero(task.fused_probe_result.data(), task.cols);
  accumulate_gram(workspace, task, workspace.own_rows, fused.accuracy().most_rows,
                  [&](Index first, Index count, Matrix<Real> g) {
                    fused.add(gram_label, task.a.row_block(first, count), task.means.high, task.means.low, g,
                              workspace.probe.data(), task.fused_probe_result.data());
                  });
}

/// The same by a dense library that can also do the work of `start_probe`.
template <class Real>
void form_gram_and_probe(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task, Index max_rows) {
  workspace.stream.zero(task.fused_probe_result.data(), task.cols);
  accumulate_gram(workspace, task, max_rows, workspace.dense->gram_accuracy(task.cols).most_rows,
                  [&](Index first, Index count, Matrix<Real> g) {
                    workspace.dense->add_gram_and_normal_product(gram_label, workspace.scaled_rows(task, first, count),
                                                                 g, workspace.probe.data(),
                                                                 task.fused_probe_result.data());
                  });
}

template <class Real>
void report_diagonal(const StreamWorkspace<Real>& workspace, const MatrixTask<Real>& task, Real* to) {
  const Index n = task.cols;
  linalg::copy<Real>(workspace.stream, {task.gram.data(), 1, n, n + 1}, linalg::packed(to, 1, n));
}

/// Replaces the Gram matrix by its Cholesky factor, and multiplies the workspace's R by that factor from the left.
template <class Real>
void factor_gram(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task, bool is_first, bool is_shifted) {
  constexpr double epsilon = std::numeric_limits<Real>::epsilon();
  const auto g = workspace.as_square(task.gram), r = workspace.as_square(workspace.r),
             product = workspace.as_square(workspace.temporary);
  // The shift has a small absolute term too, so that a column of zeros gets a positive pivot.
  if (is_shifted)
    linalg::shift_diagonal<Real>(workspace.stream, g, relative_shift<Real>(task.cols),
                                 epsilon * epsilon / safe_range<Real>);
  workspace.dense->cholesky(g, task.failed.data());
  linalg::copy<Real>(workspace.stream, g, g, Part::upper);
  if (!is_first) workspace.dense->multiply("tributary::svd::combine", Op::none, 1, g, r, 0, product);
  linalg::copy<Real>(workspace.stream, is_first ? g : product, r);
}

/// Broadcasts rank 0's left vectors (in `workspace.temporary`) and Vt (in the task), because ranks with different
/// hardware could choose different signs. Returns the left vectors.
template <class Real>
Matrix<Real> broadcast_vectors(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task) {
  for (const auto& buffer : {workspace.temporary, task.vt}) {
    if (workspace.comm.world().size() > 1)
      workspace.comm.broadcast(workspace.stream, buffer.data(), buffer.size() * sizeof(Real));
  }
  return workspace.as_square(workspace.temporary);
}

/// R is the Cholesky factor of the Gram matrix, with no shift. OnePassBound says when that is accurate enough.
template <class Real>
void cholqr_one_pass(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task) {
  const auto r = workspace.as_square(workspace.r);
  factor_gram_copy(workspace, task, 0);
  linalg::copy<Real>(workspace.stream, r, r, Part::upper);
  workspace.dense->singular_values(r, task.values(), task.failed.data());
}

/// Two shifted passes give an R with R^T R = A^T A to within shift * sigma^2 + (shift * sigma_1)^2. So every singular
/// value is within shift * sigma_1 at any condition number, although Q is not yet orthonormal. Q is never stored.
template <class Real>
void cholqr_values(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task) {
  factor_gram(workspace, task, true, true);
  form_gram(workspace, task, workspace.blocking.copy_rows, [&](Index first, Index count) {
    workspace.dense->solve_right(solve_label, workspace.as_square(workspace.r),
                                 workspace.copied_rows(task, first, count));
    return workspace.buffered_rows(count);
  });
  workspace.comm.sum(workspace.stream, task.gram.data(), task.gram.size());
  report_diagonal(workspace, task, task.last_diagonal());
  factor_gram(workspace, task, false, true);
  workspace.dense->singular_values(workspace.as_square(workspace.r), task.values(), task.failed.data());
}

/// Two shifted passes lower the condition number enough for two unshifted passes to make Q orthonormal.
template <class Real>
void cholqr_vectors(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task) {
  constexpr int passes = 4;
  const auto q = linalg::packed(task.u.data(), workspace.own_rows, task.cols), g = workspace.as_square(task.gram);
  task.copy_rows(workspace.stream, 0, q);
  for (int pass = 0; pass < passes; ++pass) {
    if (pass > 0) {
      form_gram(workspace, task, workspace.own_rows,
                [&](Index first, Index count) { return q.row_block(first, count); });
      workspace.comm.sum(workspace.stream, g.data, task.gram.size());
    }
    if (pass == passes - 1) {
      const auto deviation = workspace.as_square(workspace.temporary);
      linalg::copy<Real>(workspace.stream, g, deviation, Part::upper);
      linalg::shift_diagonal<Real>(workspace.stream, deviation, 0, -1);
      linalg::largest_magnitude<Real>(workspace.stream, deviation, task.magnitude());
    }
    factor_gram(workspace, task, pass == 0, pass < 2);
    if (q.rows > 0) workspace.dense->solve_right(solve_label, g, q);
  }
  workspace.dense->svd(workspace.as_square(workspace.r), task.values(), workspace.as_square(workspace.temporary),
                       workspace.as_square(task.vt), task.failed.data());
  const auto left = broadcast_vectors(workspace, task);
  workspace.for_each_piece(workspace.blocking.copy_rows, [&](Index first, Index count) {
    linalg::copy<Real>(workspace.stream, q.row_block(first, count), workspace.buffered_rows(count));
    workspace.dense->multiply("tributary::svd::vectors", Op::none, 1, workspace.buffered_rows(count), left, 0,
                              q.row_block(first, count));
  });
}

}  // namespace

template <class Real>
double relative_shift(Index cols) {
  // Rounding changes each entry of a Gram matrix at random, by some tens of epsilon at most, so its eigenvalues move by
  // sqrt(cols) times that. A larger change makes the Cholesky factorisation fail, and the host detects that failure.
  return std::min(32 * std::sqrt(cols) * std::numeric_limits<Real>::epsilon(), value_tolerance<Real> / 4);
}

template <class Real>
void start_gram(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task) {
  task.is_fused = workspace.fused_gram && task.exponent == 0 && !task.means.is_of_rows;
  if (task.is_fused) return form_fused_gram(workspace, task);
  // On a CPU, the copied rows should still be in cache when they are read. Their number is not a power of two, so that
  // the columns do not compete for the same cache sets.
  const Index copied =
      device::build().runs_on_host ? std::min<Index>(workspace.blocking.copy_rows, 2032) : workspace.blocking.copy_rows;
  const Index max_rows = task.needs_copy() ? copied : workspace.own_rows;
  task.is_fused = workspace.dense->fuses_normal_product(task.cols);
  if (task.is_fused) return form_gram_and_probe(workspace, task, max_rows);
  form_gram(
      workspace, task, max_rows, [&](Index first, Index count) { return workspace.scaled_rows(task, first, count); },
      task.probe_product.size() > 0 ? task.probe_product.data() : nullptr);
}

template <class Real>
double gram_roundings(const StreamWorkspace<Real>& workspace, const MatrixTask<Real>& task) {
  // The dense library's error, plus that of adding the pieces, the partial sums and the ranks' terms. A transport may
  // add the ranks' terms one after another.
  const auto accuracy = task.is_fused && workspace.fused_gram ? workspace.fused_gram->accuracy()
                                                              : workspace.dense->gram_accuracy(task.cols);
  return accuracy.roundings + (max_pieces + 4 + workspace.comm.world().size()) / 2.0;
}

template <class Real>
void sum_gram(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task) {
  workspace.comm.sum(workspace.stream, task.gram.data(), task.gram.size());
  report_diagonal(workspace, task, task.first_diagonal());
}

template <class Real>
void gram(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task) {
  const auto g = workspace.as_square(workspace.r);
  // `eigenvalues` reads only the upper triangle, and a CPU is slow to transpose it.
  const bool needs_lower = workspace.problem.vectors || !device::build().runs_on_host;
  linalg::copy<Real>(workspace.stream, workspace.as_square(task.gram), g, needs_lower ? Part::symmetric : Part::upper);
  if (!workspace.problem.vectors) return workspace.dense->eigenvalues(g, task.values(), task.failed.data());
  workspace.dense->eigenvectors(g, task.values(), workspace.as_square(workspace.temporary),
                                workspace.as_square(task.vt), task.failed.data());
  const auto v = broadcast_vectors(workspace, task), u = linalg::packed(task.u.data(), workspace.own_rows, task.cols);
  linalg::divide_by_roots<Real>(workspace.stream, v, task.values());
  workspace.for_each_piece(workspace.blocking.copy_rows, [&](Index first, Index count) {
    workspace.dense->multiply("tributary::svd::vectors", Op::none, 1, workspace.scaled_rows(task, first, count), v, 0,
                              u.row_block(first, count));
  });
  probe_orthogonality(workspace, task);
}

template <class Real>
void cholqr(StreamWorkspace<Real>& workspace, MatrixTask<Real>& task) {
  if (task.is_one_pass) return cholqr_one_pass(workspace, task);
  workspace.problem.vectors ? cholqr_vectors(workspace, task) : cholqr_values(workspace, task);
}

#define TRIBUTARY_INSTANTIATE(Real)                                                      \
  template double relative_shift<Real>(Index);                                           \
  template void start_gram(StreamWorkspace<Real>&, MatrixTask<Real>&);                   \
  template double gram_roundings(const StreamWorkspace<Real>&, const MatrixTask<Real>&); \
  template void sum_gram(StreamWorkspace<Real>&, MatrixTask<Real>&);                     \
  template void gram(StreamWorkspace<Real>&, MatrixTask<Real>&);                         \
  template void cholqr(StreamWorkspace<Real>&, MatrixTask<Real>&)
TRIBUTARY_INSTANTIATE(float);
TRIBUTARY_INSTANTIATE(double);
#undef TRIBUTARY_INSTANTIATE

}  // namespace tributary::svd
