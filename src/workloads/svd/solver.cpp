#include <tributary/workloads/svd/solver.hpp>

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include <tributary/kernels/shapes.hpp>
#include <tributary/support/format.hpp>
#include <tributary/support/input_error.hpp>
#include <tributary/workloads/svd/gram_error.hpp>
#include <tributary/workloads/svd/gram_methods.hpp>
#include <tributary/workloads/svd/jacobi.hpp>
#include <tributary/workloads/svd/resolution.hpp>
#include <tributary/workloads/svd/tsqr.hpp>

namespace tributary::svd {
namespace {

// The error of a backward-stable step, in units of epsilon. The figure is empirical, and the property tests confirm it.
// Worst-case bounds grow with the matrix, and would send every large matrix to the slowest method.
constexpr double stable_roundings = 50;
// The same for the eigenvalues of a symmetric matrix, which take fewer steps.
constexpr double eigenvalue_roundings = 32;
// The same for R^T R after a Cholesky factorisation: in norm, and in each entry relative to its columns' lengths.
constexpr double cholesky_roundings = 32;

/// A matrix is factorised in stages. Each is queued on the device, and the host then reads its report and chooses the
/// next: find a scale factor, bound the condition number, run a method, measure the Gram matrix's error, or test
/// whether one pass of `cholqr` is enough.
enum class Stage { scale, condition_check, factorise, probe, one_pass_check };

/// One matrix's task, the host's copy of its report, and the stage that it has reached.
template <class Real>
struct MatrixProgress {
  MatrixProgress(const Problem& problem, Index own_rows)
      : task(problem, own_rows),
        report("tributary::svd::report", task.report.size(), Memory::pinned),
        failed("tributary::svd::failed", 1, Memory::pinned),
        factors{std::vector<double>(problem.cols)} {
    factors.errors.resize(problem.cols);
    if (!problem.vectors) return;
    factors.u = linalg::packed(task.u.data(), own_rows, problem.cols);
    factors.vt = linalg::packed(task.vt.data(), problem.cols, problem.cols);
  }

  /// The host's copy of `count` values from `part`, which points into the task's report.
  std::span<const Real> host_copy(const Real* part, Index count) const {
    return {report.data() + (part - task.report.data()), static_cast<std::size_t>(count)};
  }

  /// The largest of `count` reported values, or NaN if any of them is NaN.
  double largest(const Real* part, Index count) const {
    double maximum = 0;
    for (const double value : host_copy(part, count)) {
      if (value > maximum || std::isnan(value)) maximum = value;
    }
    return maximum;
  }

  double norm(const Real* part, Index count) const {
    const auto values = host_copy(part, count);
    return std::accumulate(values.begin(), values.end(), 0.0,
                           [](double sum, double value) { return std::hypot(sum, value); });
  }

  MatrixTask<Real> task;
  Buffer<Real> report;
  Buffer<int> failed;
  Event reported;
  Factors<Real> factors;
  OnePassBound one_pass{};
  Stage stage = Stage::factorise;
  bool is_done = false, is_scale_known = false, has_gram = false, has_probe = false;

  bool needs_gram() const { return stage != Stage::scale && !has_gram && factors.method != Method::tsqr; }
};

}  // namespace

template <class Real>
struct Solver<Real>::State {
  State(const std::vector<Stream>& streams, comm::Communicator& comm, const Problem& global_problem)
      : world(comm.world()), problem(global_problem) {
    const Index streams_used = std::min(std::ssize(streams), problem.count);
    for (Index i = 0; i < streams_used; ++i)
      tsqr_trees.emplace_back(workspaces.emplace_back(streams[i], comm, problem, streams_used));
    for (Index i = 0; i < problem.count; ++i) matrices_in_progress.emplace_back(problem, workspaces.front().own_rows);
  }

  static constexpr double epsilon = std::numeric_limits<Real>::epsilon();
  /// If a method leaves a value above this fraction of the largest unresolved, the next method is tried. In f32 the
  /// threshold is just above the smallest value that `tsqr` resolves. In f64 it is just above the smallest that
  /// `cholqr` resolves, because `cholqr` resolves nearly as much in a fraction of the time.
  static constexpr double must_resolve_above =
      (std::is_same_v<Real, float> ? 1.1 : 5) * rounding_floor<Real> / resolved_tolerance<Real>;

  Stage first_stage() const { return checks_condition_first(problem) ? Stage::condition_check : Stage::factorise; }

  /// Queues the part of a stage that needs no communication, so that every stream has work before MPI blocks the host.
  void start_stage(MatrixProgress<Real>& progress, StreamWorkspace<Real>& workspace) {
    if (progress.needs_gram()) start_gram(workspace, progress.task);
    const bool is_eager =
        progress.stage == Stage::factorise && progress.factors.method == Method::gram && probes_eagerly(problem);
    if (progress.stage != Stage::probe && !is_eager) return;
    start_probe(workspace, progress.task);
    progress.has_probe = true;
  }

  void queue_stage(MatrixProgress<Real>& progress, std::size_t stream) {
    auto& workspace = workspaces[stream];
    auto& task = progress.task;
    workspace.stream.zero(task.failed.data(), 1);
    if (progress.needs_gram()) {
      sum_gram(workspace, task);
      progress.has_gram = true;
    }
    if (progress.stage == Stage::scale) {
      largest_centred(workspace.stream, task.a, task.means, task.magnitude());
    } else if (progress.stage == Stage::condition_check) {
      factor_leading_block(workspace, task);
    } else if (progress.stage == Stage::one_pass_check) {
      factor_gram_copy(workspace, task, progress.one_pass.least_eigenvalue);
    } else if (progress.stage == Stage::probe) {
      finish_probe(workspace, task);
    } else if (progress.factors.method == Method::gram) {
      if (progress.has_probe) finish_probe(workspace, task);
      gram(workspace, task);
    } else if (progress.factors.method == Method::cholqr) {
      cholqr(workspace, task);
    } else {
      tsqr_trees[stream].run(task);
    }
    workspace.stream.copy("tributary::svd::report", progress.report.data(), task.report.data(), task.report.size());
    workspace.stream.copy("tributary::svd::report", progress.failed.data(), task.failed.data(), 1);
    progress.reported.record(workspace.stream);
  }

  void choose_scale(MatrixProgress<Real>& progress) const {
    const double magnitude = world.max(progress.largest(progress.task.magnitude(), 1));
    if (std::isinf(magnitude)) throw InputError("the matrix has an entry that is not finite");
    progress.task.exponent = magnitude > 0 ? -std::ilogb(magnitude) : 0;
    progress.stage = first_stage();
    progress.has_gram = progress.has_probe = false;
    progress.is_scale_known = true;
  }

  /// Whether `gram` would meet both tolerances at this condition number, if the Gram matrix were exact.
  static bool gram_may_suffice(double condition) {
    return gram_method_error(condition, eigenvalue_roundings * epsilon) <= value_tolerance<Real> &&
           gram_method_error(condition, rounding_floor<Real>) * condition <= resolved_tolerance<Real>;
  }

  /// Moves on from `gram` to `cholqr`, by way of the test for one pass if that has a chance.
  void choose_cholqr(MatrixProgress<Real>& progress) const {
    const auto& task = progress.task;
    progress.factors.method = Method::cholqr;
    progress.stage = Stage::factorise;
    if (!tries_one_pass(problem)) return;
    // The probe sharpens the bound, and costs little if the Gram product has done most of its work.
    if (!progress.has_probe && !world.any(!task.is_fused)) {
      progress.stage = Stage::probe;
      return;
    }
    const double entry_error = (gram_roundings(workspaces.front(), task) + cholesky_roundings) * epsilon;
    const double norm_error = progress.has_probe ? measured_error(progress, cholesky_roundings * epsilon,
                                                                  progress.largest(task.first_diagonal(), task.cols))
                                                 : INFINITY;
    const auto bound = one_pass_bound(progress.host_copy(task.first_diagonal(), task.cols), entry_error, norm_error);
    progress.one_pass = bound.value_or(OnePassBound{});
    if (!world.any(!bound)) progress.stage = Stage::one_pass_check;
  }

  void evaluate_one_pass_check(MatrixProgress<Real>& progress) const {
    progress.task.is_one_pass = !world.any(progress.failed[0] != 0);
    progress.stage = Stage::factorise;
  }

  void evaluate_condition_check(MatrixProgress<Real>& progress) const {
    const auto pivots = progress.host_copy(progress.task.values(), leading_block_cols);
    const double longest_column = std::sqrt(progress.largest(progress.task.first_diagonal(), problem.cols));
    const bool cannot_succeed =
        progress.failed[0] != 0 || !gram_may_suffice(longest_column / *std::min_element(pivots.begin(), pivots.end()));
    progress.stage = Stage::factorise;
    if (world.any(cannot_succeed)) choose_cholqr(progress);
  }

  /// The error of the Gram matrix's eigenvalues relative to the largest, including `eigensolver_error`. On data with
  /// few distinct values, the rounding errors of a long sum accumulate instead of cancelling. So the Gram matrix's own
  /// error is either its worst-case bound, or the probe's measurement with a margin for an unlucky probe vector.
  double error_of_squares(const MatrixProgress<Real>& progress, double eigensolver_error) const {
    const auto& values = progress.factors.values;
    const auto& task = progress.task;
    const auto diagonal = progress.host_copy(task.first_diagonal(), task.cols);
    const double norm = values.front() * values.front(), trace = std::accumulate(diagonal.begin(), diagonal.end(), 0.0);
    const double bound = eigensolver_error + gram_roundings(workspaces.front(), task) * trace / norm * epsilon;
    if (!progress.has_probe) return bound;
    return std::min(bound, measured_error(progress, eigensolver_error, norm));
  }

  /// The probe's measurement of the Gram matrix's error relative to `norm`, combined with an independent `other_error`.
  static double measured_error(const MatrixProgress<Real>& progress, double other_error, double norm) {
    return std::hypot(other_error, 2 * progress.norm(progress.task.probe_residual(), progress.task.cols) / norm);
  }

  double estimate_gram(const MatrixProgress<Real>& progress) const {
    const auto& values = progress.factors.values;
    const double error = error_of_squares(progress, eigenvalue_roundings * epsilon);
    return std::max(gram_method_error(values.front() / values.back(), error), error_of_vectors(progress));
  }

  /// U loses orthogonality with the square of the condition number. A probe measures that too. The result is rescaled
  /// so that it can be compared with `value_tolerance`.
  double error_of_vectors(const MatrixProgress<Real>& progress) const {
    if (!problem.vectors) return 0;
    return 3 * progress.largest(progress.task.magnitude(), 1) * value_tolerance<Real> / vector_tolerance<Real>;
  }

  /// The error of the method that has just run, relative to the largest value. The values must be sorted already.
  double estimate_error(const MatrixProgress<Real>& progress) const {
    constexpr double stable = stable_roundings * epsilon;
    const auto& task = progress.task;
    if (progress.factors.method == Method::tsqr) return stable;
    if (progress.largest(task.first_diagonal(), task.cols) == 0) return problem.vectors ? INFINITY : 0;
    if (progress.factors.method == Method::gram) return estimate_gram(progress);
    if (task.is_one_pass) return stable + progress.one_pass.absolute / progress.factors.values.front();
    if (problem.vectors) return progress.largest(task.magnitude(), 1) * task.cols < 0.5 ? stable : INFINITY;
    return relative_shift<Real>(task.cols) * (1 + std::sqrt(progress.largest(task.last_diagonal(), task.cols)));
  }

  /// Estimates each value's absolute error. `factors.estimate` must be set already.
  void estimate_each_error(MatrixProgress<Real>& progress) const {
    auto& factors = progress.factors;
    const auto& task = progress.task;
    const double largest = factors.values.front();
    double squares_error = 0;
    if (factors.method == Method::gram) {
      squares_error = error_of_squares(progress, rounding_floor<Real>) * largest * largest;
    } else if (factors.method == Method::cholqr && !problem.vectors && !task.is_one_pass) {
      squares_error = std::pow(factors.estimate * largest, 2);  // the error that the shifts add
    }
    const double rounding_error = factors.method == Method::gram ? 0 : rounding_floor<Real> * largest;
    for (Index k = 0; k < problem.cols; ++k) {
      const double method_error =
          task.is_one_pass ? std::min(progress.one_pass.absolute, progress.one_pass.relative * factors.values[k])
                           : error_from_square(factors.values[k], squares_error);
      const double error =
          task.uses_jacobi ? progress.host_copy(task.errors(), task.cols)[k] : rounding_error + method_error;
      factors.errors[k] = largest == 0 || factors.estimate == 0
                              ? 0
                              : std::ldexp(error, -task.exponent) + std::numeric_limits<double>::denorm_min();
    }
    world.max(factors.errors);
  }

  void read_values(MatrixProgress<Real>& progress) const {
    auto& factors = progress.factors;
    bool broke_down = progress.failed[0] != 0;
    for (Index j = 0; j < problem.cols; ++j) {
      const double value = progress.report[j];
      broke_down |= !std::isfinite(value);
      // Some LAPACKs return -0, which would make the condition number negative.
      factors.values[j] = std::abs(factors.method == Method::gram ? std::sqrt(std::max(value, 0.0)) : value);
    }
    if (!broke_down) std::sort(factors.values.rbegin(), factors.values.rend());
    factors.estimate = world.max(broke_down ? INFINITY : estimate_error(progress));
    estimate_each_error(progress);
    // The shifts give even a zero matrix small nonzero values. Only a zero matrix has an estimate of 0.
    for (double& value : factors.values) {
      value = broke_down ? NAN : factors.estimate == 0 ? 0 : std::ldexp(value, -progress.task.exponent);
    }
  }

  /// Waits for the stage's report, and either accepts the result or chooses the next stage. All ranks choose the same.
  void evaluate_stage(MatrixProgress<Real>& progress) const {
    progress.reported.wait("tributary::svd: the host reads the values and their error estimate");
    if (progress.stage == Stage::scale) return choose_scale(progress);
    if (!progress.is_scale_known) {
      const double size = progress.largest(progress.task.first_diagonal(), problem.cols);
      progress.is_scale_known = !world.any(!(size < safe_range<Real> && size > 1 / safe_range<Real>));
      if (!progress.is_scale_known) progress.stage = Stage::scale;
      if (!progress.is_scale_known) return;
    }
    if (progress.stage == Stage::condition_check) return evaluate_condition_check(progress);
    if (progress.stage == Stage::one_pass_check) return evaluate_one_pass_check(progress);
    if (progress.stage == Stage::probe && progress.factors.method == Method::cholqr) return choose_cholqr(progress);
    read_values(progress);
    auto& method = progress.factors.method;
    const auto& values = progress.factors.values;
    const Index resolved = resolution_of(values, progress.factors.errors, resolved_tolerance<Real>).count;
    const bool is_resolved = !world.any(resolved < problem.cols);
    const bool is_accepted =
        progress.factors.estimate <= value_tolerance<Real> &&
        (is_resolved || !world.any(resolved < problem.cols && values[resolved] > must_resolve_above * values.front()));
    if (!is_accepted && method == Method::gram && !progress.has_probe &&
        !world.any(!(gram_may_suffice(values.front() / values.back()) &&
                     error_of_vectors(progress) <= value_tolerance<Real>))) {
      progress.stage = Stage::probe;
      return;
    }
    progress.stage = Stage::factorise;
    auto& task = progress.task;
    if (task.is_one_pass && !(is_accepted && is_resolved)) {
      task.is_one_pass = false;
      return;
    }
    progress.is_done = problem.method != Method::automatic || task.uses_jacobi;
    if (progress.is_done) return;
    task.uses_jacobi = !is_resolved && method != Method::gram &&
                       world.any(has_graded_columns(progress.host_copy(task.first_diagonal(), task.cols)));
    progress.is_done = (is_accepted || method == Method::tsqr) && !task.uses_jacobi;
    if (progress.is_done) return;
    if (method == Method::gram) return choose_cholqr(progress);
    method = Method::tsqr;
  }

  const comm::World& world;
  Problem problem;
  std::deque<StreamWorkspace<Real>> workspaces;
  std::deque<Tsqr<Real>> tsqr_trees;
  std::vector<MatrixProgress<Real>> matrices_in_progress;
};

template <class Real>
Solver<Real>::Solver(const std::vector<Stream>& streams, comm::Communicator& comm, const Problem& problem) {
  if (problem.cols < 1 || problem.rows < problem.cols) {
    throw std::invalid_argument("tributary::svd: " + std::to_string(problem.rows) + " x " +
                                std::to_string(problem.cols) + " is not tall; pass the transpose");
  }
  if (streams.empty() || problem.count < 1) {
    throw std::invalid_argument(formatted("tributary::svd: a Solver needs a stream and a matrix, not {} and {}",
                                          streams.size(), problem.count));
  }
  state_ = std::make_unique<State>(streams, comm, problem);
}

template <class Real>
Solver<Real>::~Solver() = default;

template <class Real>
Footprint Solver<Real>::footprint(const Problem& problem, Index streams, int ranks) {
  const double n = problem.cols, rows = share_of(problem.rows, ranks, 0).count;
  const Index streams_used = std::min(streams, problem.count);
  const double reports = problem.count * (3 * n + 2) * sizeof(double);
  const auto dense =
      linalg::footprint_of(problem.linalg, StreamWorkspace<Real>::capacity(problem, ranks, streams_used), sizeof(Real));
  const double bytes_per_stream =
      (RowBlocking(problem, ranks, sizeof(Real)).copy_rows + 3 * n) * (n + 1) * sizeof(Real) +
      Tsqr<Real>::bytes(problem, ranks) +
      linalg::fused_gram_bytes<Real>(problem.linalg, effective_block_rows(problem, ranks), problem.cols);
  const double task = (n + 2 + (problem.vectors ? rows + n : 0)) * n * sizeof(Real) +
                      (probes_eagerly(problem) ? rows * sizeof(Real) : 0);
  const double jacobi = problem.method == Method::automatic ? 6 * n * n * sizeof(double) : 0;
  return {streams_used * (bytes_per_stream + dense.device) + problem.count * task + reports,
          streams_used * dense.host + 2 * reports + jacobi};
}

template <class Real>
void Solver<Real>::solve(const std::vector<linalg::Matrix<const Real>>& matrices, const std::vector<Means>& means) {
  auto& state = *state_;
  constexpr const char* name = "tributary::svd::Solver::solve";
  kernels::require_length(name, "the list of matrices", std::ssize(matrices), state.problem.count);
  for (const auto& a : matrices) {
    const Index rows = state.workspaces.front().own_rows, cols = state.problem.cols;
    if (a.rows != rows || a.cols != cols) kernels::refuse_shape(name, "this rank's part", a.rows, a.cols, rows, cols);
    if (cols > 1 && a.stride < rows) kernels::require_length(name, "the stride", a.stride, rows);
  }
  const auto for_each_pending = [&](auto call) {
    for (std::size_t i = 0; i < state.matrices_in_progress.size(); ++i) {
      if (!state.matrices_in_progress[i].is_done) call(state.matrices_in_progress[i], i % state.workspaces.size());
    }
  };
  for (std::size_t i = 0; i < state.matrices_in_progress.size(); ++i) {
    auto& progress = state.matrices_in_progress[i];
    progress.task.a = matrices.at(i);
    progress.task.means = means.empty() ? Means() : means.at(i);
    progress.task.exponent = 0;
    progress.task.uses_jacobi = progress.task.is_one_pass = false;
    progress.factors.method = state.problem.method == Method::automatic ? Method::gram : state.problem.method;
    progress.is_done = progress.is_scale_known = progress.has_gram = progress.has_probe = false;
    // Only `tsqr` needs a pass to find the scale. The other methods read it from the Gram matrix's diagonal.
    progress.stage = progress.factors.method == Method::tsqr ? Stage::scale : state.first_stage();
  }
  while (std::any_of(state.matrices_in_progress.begin(), state.matrices_in_progress.end(),
                     [](const auto& progress) { return !progress.is_done; })) {
    for_each_pending([&](auto& progress, auto s) { state.start_stage(progress, state.workspaces[s]); });
    for_each_pending([&](auto& progress, auto s) { state.queue_stage(progress, s); });
    for_each_pending([&](auto& progress, auto) { state.evaluate_stage(progress); });
  }
}

template <class Real>
const Factors<Real>& Solver<Real>::factors(Index matrix) const {
  return state_->matrices_in_progress.at(matrix).factors;
}

template <class Real>
std::vector<std::string> Solver<Real>::routines_run() const {
  std::vector<std::string> lines;
  for (const auto& workspace : state_->workspaces) {
    for (const auto& line : workspace.routines_run()) {
      if (std::find(lines.begin(), lines.end(), line) == lines.end()) lines.push_back(line);
    }
  }
  const auto uses_jacobi = [](const auto& progress) { return progress.task.uses_jacobi; };
  if (std::any_of(state_->matrices_in_progress.begin(), state_->matrices_in_progress.end(), uses_jacobi))
    lines.emplace_back("jacobi_svd: host LAPACK");
  return lines;
}

template <class Real>
bool Solver<Real>::used_matrix_units() const {
  const auto used = [](const auto& workspace) { return workspace.dense->used_matrix_units(); };
  return std::any_of(state_->workspaces.begin(), state_->workspaces.end(), used);
}

template <class Real>
void Solver<Real>::poison() {
  const auto& stream = state_->workspaces.front().stream;
  for (auto& progress : state_->matrices_in_progress) {
    std::fill(progress.factors.values.begin(), progress.factors.values.end(), NAN);
    std::fill_n(progress.report.data(), progress.report.size(), NAN);
    for (const auto& buffer : {progress.task.report, progress.task.u, progress.task.vt})
      stream.poison(buffer.data(), buffer.size());
  }
  stream.wait("tributary::svd: other streams write the poisoned factors next");
}

template class Solver<float>;
template class Solver<double>;

}  // namespace tributary::svd
