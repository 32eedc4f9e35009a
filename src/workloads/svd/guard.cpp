#include <tributary/workloads/svd/guard.hpp>

#include <cmath>

#include <tributary/device/runtime.hpp>
#include <tributary/linalg/elementwise.hpp>

namespace tributary::svd {
namespace {

constexpr const char* probe_label = "tributary::svd::probe";

/// Adds aT (a probe) to what the task has probed.
template <class Real>
void probe_rows(StreamResources<Real>& on, Task<Real>& task, linalg::Matrix<const Real> a) {
  on.dense->multiply_vector(probe_label, linalg::Op::none, a, on.probe.data(), 0, on.image.data());
  on.dense->multiply_vector(probe_label, linalg::Op::transpose, a, on.image.data(), 1, task.probed.data());
}

}  // namespace

bool probes_at_once(const Problem& problem) {
  return is_worth_screening(problem) && !device::build().runs_on_host;
}

template <class Real>
void screen(StreamResources<Real>& on, Task<Real>& task) {
  const auto leading = linalg::packed(on.r.data(), screened_cols, screened_cols);
  linalg::copy<Real>(on.stream, on.square(task.gram), leading);
  on.dense->cholesky(leading, task.failed.data());
  linalg::copy<Real>(on.stream, {leading.data, 1, screened_cols, screened_cols + 1},
                     linalg::packed(task.values(), 1, screened_cols));
}

template <class Real>
void start_probe(StreamResources<Real>& on, Task<Real>& task) {
  on.stream.zero(task.probed.data(), task.cols);
  const bool has_image = task.image.size() > 0;
  on.for_each_piece(has_image && !task.needs_copy() ? on.own_rows : on.cuts.copy_rows, [&](Index first, Index count) {
    const auto a = on.scaled_rows(task, first, count);
    if (!has_image) return probe_rows(on, task, a);
    on.dense->multiply_vector(probe_label, linalg::Op::transpose, a, task.image.data() + first, 1, task.probed.data());
  });
}

template <class Real>
void finish_probe(StreamResources<Real>& on, Task<Real>& task) {
  on.comm.sum(on.stream, task.probed.data(), task.cols);
  linalg::copy<Real>(on.stream, on.square(task.gram), on.square(on.r), linalg::Part::symmetric);
  on.dense->multiply_vector(probe_label, linalg::Op::transpose, on.square(on.r), on.probe.data(), -1,
                            task.probed.data());
  on.stream.copy(probe_label, task.discrepancy(), task.probed.data(), task.cols);
}

template <class Real>
void probe_vectors(StreamResources<Real>& on, Task<Real>& task) {
  const auto u = linalg::packed<const Real>(task.u.data(), on.own_rows, task.cols);
  const auto probed = linalg::packed(task.probed.data(), task.cols, 1);
  on.stream.zero(probed.data, task.cols);
  on.for_each_piece(on.cuts.copy_rows,
                    [&](Index first, Index count) { probe_rows(on, task, u.row_block(first, count)); });
  on.comm.sum(on.stream, probed.data, task.cols);
  on.dense->multiply_vector(probe_label, linalg::Op::none, linalg::packed(on.probe.data(), task.cols, 1),
                            on.probe.data() + task.cols, -1, probed.data);
  linalg::largest_magnitude<Real>(on.stream, probed, task.magnitude());
}

double gram_route_error(double condition, double error) {
  // The distance from the least value down to the root of what its square may really be.
  const double least = 1 / condition;
  return least * least > error ? error / (least + std::sqrt(least * least - error)) : INFINITY;
}

#define TRIBUTARY_INSTANTIATE(Real)                                \
  template void screen(StreamResources<Real>&, Task<Real>&);       \
  template void start_probe(StreamResources<Real>&, Task<Real>&);  \
  template void finish_probe(StreamResources<Real>&, Task<Real>&); \
  template void probe_vectors(StreamResources<Real>&, Task<Real>&)
TRIBUTARY_INSTANTIATE(float);
TRIBUTARY_INSTANTIATE(double);
#undef TRIBUTARY_INSTANTIATE

}  // namespace tributary::svd
