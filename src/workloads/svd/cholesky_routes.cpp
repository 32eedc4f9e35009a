#include <tributary/workloads/svd/cholesky_routes.hpp>

#include <algorithm>
#include <cmath>

#include <tributary/linalg/elementwise.hpp>
#include <tributary/workloads/svd/kernels.hpp>

namespace tributary::svd {
namespace {

using linalg::Matrix;
using linalg::Op;
using linalg::Part;

constexpr const char* gram_label = "tributary::svd::gram";
constexpr const char* probe_label = "tributary::svd::probe";
constexpr const char* solve_label = "tributary::svd::solve";

/// The scaled rows, which are copied only if they are scaled or will be overwritten.
template <class Real>
Matrix<const Real> scaled_block(Lane<Real>& lane, const Task<Real>& task, Index first, Index count, bool must_copy) {
  if (task.exponent == 0 && !must_copy) return task.a.row_block(first, count);
  linalg::copy(lane.stream, task.a.row_block(first, count), lane.block(count), Part::all, task.exponent);
  return lane.block(count);
}

template <class Real>
void report_diagonal(const Lane<Real>& lane, const Task<Real>& task, Real* to) {
  const Index n = task.cols;
  linalg::copy<Real>(lane.stream, {task.gram.data(), 1, n, n + 1}, linalg::packed(to, 1, n));
}

/// Replaces the Gram matrix by its Cholesky factor, and multiplies the lane's R by that.
template <class Real>
void factor_gram(Lane<Real>& lane, Task<Real>& task, bool is_first, bool is_shifted) {
  constexpr double epsilon = std::numeric_limits<Real>::epsilon();
  const auto g = lane.square(task.gram), r = lane.square(lane.r), product = lane.square(lane.spare);
  // The absolute part gives a column of zeros a pivot.
  if (is_shifted)
    shift_diagonal<Real>(lane.stream, g, relative_shift<Real>(task.cols), epsilon * epsilon / safe_range<Real>);
  lane.dense->cholesky(g, task.failed.data());
  linalg::copy<Real>(lane.stream, g, g, Part::upper);
  if (!is_first) lane.dense->multiply("tributary::svd::combine", Op::none, 1, g, r, 0, product);
  linalg::copy<Real>(lane.stream, is_first ? g : product, r);
}

/// Rank 0's left vectors of `small`, in the lane's spare square, and its values and Vt, in the task.
template <class Real>
Matrix<Real> shared_svd(Lane<Real>& lane, Task<Real>& task, Matrix<Real> small) {
  lane.dense->svd(small, task.values(), lane.square(lane.spare), lane.square(task.vt), task.failed.data());
  if (lane.comm.world().size() > 1) {
    // Ranks with different hardware could choose different signs.
    for (const auto& buffer : {lane.spare, task.vt})
      lane.comm.broadcast(lane.stream, buffer.data(), buffer.size() * sizeof(Real));
  }
  return lane.square(lane.spare);
}

/// Two shifted passes give R with RT R = AT A to within shift * sigma^2 + (shift * sigma_1)^2. That puts every value
/// within shift * sigma_1 at any condition number, although Q is not yet orthonormal, and Q is never stored.
template <class Real>
void cholqr_values(Lane<Real>& lane, Task<Real>& task) {
  factor_gram(lane, task, true, true);
  lane.stream.zero(task.gram.data(), task.gram.size());
  lane.for_each_block([&](Index first, Index count) {
    scaled_block(lane, task, first, count, true);
    lane.dense->solve_right(solve_label, lane.square(lane.r), lane.block(count));
    lane.dense->add_gram(gram_label, lane.block(count), lane.square(task.gram));
  });
  lane.comm.sum(lane.stream, task.gram.data(), task.gram.size());
  report_diagonal(lane, task, task.last_diagonal());
  factor_gram(lane, task, false, true);
  lane.dense->singular_values(lane.square(lane.r), task.values(), task.failed.data());
}

/// Two shifted passes bring the condition number within reach of two plain ones, which make Q orthonormal.
template <class Real>
void cholqr_vectors(Lane<Real>& lane, Task<Real>& task) {
  constexpr int passes = 4;
  const auto q = linalg::packed(task.u.data(), lane.own_rows, task.cols), g = lane.square(task.gram);
  linalg::copy(lane.stream, task.a, q, Part::all, task.exponent);
  for (int pass = 0; pass < passes; ++pass) {
    if (pass > 0) {
      lane.stream.zero(g.data, task.gram.size());
      lane.for_each_block(
          [&](Index first, Index count) { lane.dense->add_gram(gram_label, q.row_block(first, count), g); });
      lane.comm.sum(lane.stream, g.data, task.gram.size());
    }
    if (pass == passes - 1) {
      const auto departure = lane.square(lane.spare);
      linalg::copy<Real>(lane.stream, g, departure, Part::upper);
      shift_diagonal<Real>(lane.stream, departure, 0, -1);
      linalg::largest_magnitude<Real>(lane.stream, departure, task.magnitude());
    }
    factor_gram(lane, task, pass == 0, pass < 2);
    if (q.rows > 0) lane.dense->solve_right(solve_label, g, q);
  }
  const auto left = shared_svd(lane, task, lane.square(lane.r));
  lane.for_each_block([&](Index first, Index count) {
    linalg::copy<Real>(lane.stream, q.row_block(first, count), lane.block(count));
    lane.dense->multiply("tributary::svd::vectors", Op::none, 1, lane.block(count), left, 0, q.row_block(first, count));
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
void start_gram(Lane<Real>& lane, Task<Real>& task) {
  lane.stream.zero(task.gram.data(), task.gram.size());
  lane.for_each_block([&](Index first, Index count) {
    const auto block = scaled_block(lane, task, first, count, false);
    lane.dense->add_gram(gram_label, block, lane.square(task.gram));
    if (lane.problem.method == Method::cholqr) return;
    lane.dense->multiply_vector(probe_label, Op::none, block, lane.probe.data(), 0, lane.image.data());
    lane.dense->multiply_vector(probe_label, Op::transpose, block, lane.image.data(), 1, task.probed());
  });
}

template <class Real>
void sum_gram(Lane<Real>& lane, Task<Real>& task) {
  lane.comm.sum(lane.stream, task.gram.data(), task.gram.size());
  report_diagonal(lane, task, task.first_diagonal());
}

template <class Real>
void gram(Lane<Real>& lane, Task<Real>& task) {
  const auto g = lane.square(lane.r);
  linalg::copy<Real>(lane.stream, lane.square(task.gram), g, Part::symmetric);
  lane.dense->multiply_vector(probe_label, Op::transpose, g, lane.probe.data(), -1, task.probed());
  lane.stream.copy(probe_label, task.discrepancy(), task.probed(), task.cols);
  if (!lane.problem.vectors) return lane.dense->eigenvalues(g, task.values(), task.failed.data());
  const auto v = shared_svd(lane, task, g), u = linalg::packed(task.u.data(), lane.own_rows, task.cols);
  divide_by_roots(lane.stream, v, task.values());
  lane.for_each_block([&](Index first, Index count) {
    lane.dense->multiply("tributary::svd::vectors", Op::none, 1, scaled_block(lane, task, first, count, false), v, 0,
                         u.row_block(first, count));
  });
}

template <class Real>
void cholqr(Lane<Real>& lane, Task<Real>& task) {
  lane.problem.vectors ? cholqr_vectors(lane, task) : cholqr_values(lane, task);
}

#define TRIBUTARY_INSTANTIATE(Real)                   \
  template double relative_shift<Real>(Index);        \
  template void start_gram(Lane<Real>&, Task<Real>&); \
  template void sum_gram(Lane<Real>&, Task<Real>&);   \
  template void gram(Lane<Real>&, Task<Real>&);       \
  template void cholqr(Lane<Real>&, Task<Real>&)
TRIBUTARY_INSTANTIATE(float);
TRIBUTARY_INSTANTIATE(double);

}  // namespace tributary::svd
