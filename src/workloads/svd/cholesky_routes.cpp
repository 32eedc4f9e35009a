#include <tributary/workloads/svd/cholesky_routes.hpp>

#include <algorithm>
#include <cmath>

#include <tributary/linalg/elementwise.hpp>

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
Matrix<const Real> scaled_block(StreamResources<Real>& on, const Task<Real>& task, Index first, Index count,
                                bool must_copy) {
  if (task.exponent == 0 && !must_copy) return task.a.row_block(first, count);
  linalg::copy(on.stream, task.a.row_block(first, count), on.block(count), Part::all, task.exponent);
  return on.block(count);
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

/// Rank 0's left vectors of `small`, in the stream's spare square, and its values and Vt, in the task.
template <class Real>
Matrix<Real> shared_svd(StreamResources<Real>& on, Task<Real>& task, Matrix<Real> small) {
  on.dense->svd(small, task.values(), on.square(on.spare), on.square(task.vt), task.failed.data());
  if (on.comm.world().size() > 1) {
    // Ranks with different hardware could choose different signs.
    for (const auto& buffer : {on.spare, task.vt})
      on.comm.broadcast(on.stream, buffer.data(), buffer.size() * sizeof(Real));
  }
  return on.square(on.spare);
}

/// Two shifted passes give R with RT R = AT A to within shift * sigma^2 + (shift * sigma_1)^2. That puts every value
/// within shift * sigma_1 at any condition number, although Q is not yet orthonormal, and Q is never stored.
template <class Real>
void cholqr_values(StreamResources<Real>& on, Task<Real>& task) {
  factor_gram(on, task, true, true);
  on.stream.zero(task.gram.data(), task.gram.size());
  on.for_each_block([&](Index first, Index count) {
    scaled_block(on, task, first, count, true);
    on.dense->solve_right(solve_label, on.square(on.r), on.block(count));
    on.dense->add_gram(gram_label, on.block(count), on.square(task.gram));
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
  linalg::copy(on.stream, task.a, q, Part::all, task.exponent);
  for (int pass = 0; pass < passes; ++pass) {
    if (pass > 0) {
      on.stream.zero(g.data, task.gram.size());
      on.for_each_block(
          [&](Index first, Index count) { on.dense->add_gram(gram_label, q.row_block(first, count), g); });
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
  const auto left = shared_svd(on, task, on.square(on.r));
  on.for_each_block([&](Index first, Index count) {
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
  on.stream.zero(task.gram.data(), task.gram.size());
  on.for_each_block([&](Index first, Index count) {
    const auto block = scaled_block(on, task, first, count, false);
    on.dense->add_gram(gram_label, block, on.square(task.gram));
    if (on.problem.method == Method::cholqr) return;
    on.dense->multiply_vector(probe_label, Op::none, block, on.probe.data(), 0, on.image.data());
    on.dense->multiply_vector(probe_label, Op::transpose, block, on.image.data(), 1, task.probed());
  });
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
  on.dense->multiply_vector(probe_label, Op::transpose, g, on.probe.data(), -1, task.probed());
  on.stream.copy(probe_label, task.discrepancy(), task.probed(), task.cols);
  if (!on.problem.vectors) return on.dense->eigenvalues(g, task.values(), task.failed.data());
  const auto v = shared_svd(on, task, g), u = linalg::packed(task.u.data(), on.own_rows, task.cols);
  linalg::divide_by_roots<Real>(on.stream, v, task.values());
  on.for_each_block([&](Index first, Index count) {
    on.dense->multiply("tributary::svd::vectors", Op::none, 1, scaled_block(on, task, first, count, false), v, 0,
                       u.row_block(first, count));
  });
}

template <class Real>
void cholqr(StreamResources<Real>& on, Task<Real>& task) {
  on.problem.vectors ? cholqr_vectors(on, task) : cholqr_values(on, task);
}

#define TRIBUTARY_INSTANTIATE(Real)                              \
  template double relative_shift<Real>(Index);                   \
  template void start_gram(StreamResources<Real>&, Task<Real>&); \
  template void sum_gram(StreamResources<Real>&, Task<Real>&);   \
  template void gram(StreamResources<Real>&, Task<Real>&);       \
  template void cholqr(StreamResources<Real>&, Task<Real>&)
TRIBUTARY_INSTANTIATE(float);
TRIBUTARY_INSTANTIATE(double);

}  // namespace tributary::svd
