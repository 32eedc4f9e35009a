#include <tributary/workloads/svd/options.hpp>

#include <cmath>
#include <optional>

#include <tributary/device/runtime.hpp>
#include <tributary/io/data_file.hpp>
#include <tributary/io/format.hpp>
#include <tributary/workloads/file_options.hpp>
#include <tributary/workloads/save.hpp>
#include <tributary/workloads/svd/generate.hpp>
#include <tributary/workloads/svd/reference.hpp>
#include <tributary/workloads/svd/solver.hpp>

namespace tributary::svd {
namespace {

// About ten seconds of LAPACK on one core.
constexpr double reference_flops = 2.5e11;

template <class Real>
class SvdCase final : public Case {
 public:
  explicit SvdCase(const Context& context) : context_(context), options_(context.parameters), world_(context.world) {
    if (options_.input) open_file();
    rows_ = options_.global_size(world_, "rows", options_.rows);
    cols_ = options_.cols;
    problem_ = {.rows = std::max(rows_, cols_),
                .cols = std::min(rows_, cols_),
                .block_rows = options_.block_rows.value_or(comm::max_mpi_count),
                .count = options_.count,
                .method = options_.method,
                .vectors = !options_.vector_files.empty(),
                .linalg = context.linalg};
    own_ = world_.share(problem_.rows);
    // Vendors' libraries are up to twice as slow on columns that are not aligned.
    stride_ = own_.count < 1024 ? std::max<Index>(own_.count, 1) : (own_.count + 15) / 16 * 16;
    const Index used = effective_block_rows(problem_, world_.size());
    if (options_.block_rows && used > problem_.block_rows) {
      context.notes.push_back(formatted("blocks were made larger, to keep to {} a rank", most_blocks));
    }
    context.parameters.set("block-rows", std::max(used, options_.block_rows.value_or(0)));
    context.treat_as("block-rows", std::min(used, share_of(problem_.rows, world_.size(), 0).count));
    context.ignore_lone_transport();
    if (is_wide()) context.notes.emplace_back("the matrix is wide, so its transpose was split and factorised");
  }

  Footprint footprint() const override {
    auto need = Solver<Real>::footprint(problem_, options_.streams, world_.size());
    const double n = problem_.cols, entries = stride_ * n;
    const bool is_generated_from_factors = options_.condition.has_value();
    need.device += (problem_.count * entries + (is_generated_from_factors ? (4096 + n) * n : 0)) * sizeof(Real);
    if (is_generated_from_factors) need.device += linalg::footprint_of(context_.linalg, {}, sizeof(Real)).device;
    // Reading a file, saving U and checking each take a copy on the host, one after another.
    const bool is_copied = problem_.vectors || (file_ && !device::build().runs_on_host) ||
                           (options_.is_checked && !is_generated_from_factors);
    if (is_copied) need.host += ((problem_.vectors ? 2 : 1) * entries + 2 * n * n) * sizeof(double);
    need.host += context_.staging_bytes(Solver<Real>::message_bytes(problem_));
    return need;
  }

  std::string data_shape() const override { return shape_of_file(options_.input, rows_, cols_); }

  void set_up() override {
    streams_ = context_.make_streams(options_.streams);
    for (Index i = 0; i < problem_.count; ++i) {
      const auto& buffer = buffers_.emplace_back("tributary::svd::matrix", stride_ * problem_.cols);
      matrices_.push_back(fill({buffer.data(), own_.count, problem_.cols, stride_}, i));
    }
    context_.connect(static_cast<Index>(Solver<Real>::message_bytes(problem_)));
    solver_ = std::make_unique<Solver<Real>>(streams_, context_.comm, problem_);
  }

  void prepare() override { solver_->poison(); }
  void enqueue() override { solver_->solve(matrices_); }
  void finish() override {}

  study::Check check() override {
    study::Check check{0, promise<Real>};
    const double n = problem_.cols, flops = 2.0 * problem_.rows * n * n / world_.size();
    std::vector<double> expected;
    for (Index i = 0; options_.condition && i < problem_.cols; ++i) {
      expected.push_back(std::pow(options_.condition.value_or(1), -i / std::max(n - 1, 1.0)));
    }
    bool is_sketched = false;
    HostMatrix host;  // one for all matrices, since fresh memory costs more than filling it
    const auto normalised = [&](Index which) -> HostMatrix& {
      host = on_host(matrices_[which], std::move(host.values));
      host.normalise(world_);
      return host;
    };
    for (Index i = 0; i < problem_.count; ++i) {
      const auto& factors = solver_->factors(i);
      study::Check own;
      if (options_.condition || (file_ && !expected.empty())) {
        own = compare_values(factors.values, expected, promise<Real>);
      } else if ((i + 1) * flops <= reference_flops || problem_.rows <= 32 * problem_.cols) {
        expected = lapack_values(world_, normalised(i));
        own = compare_values(factors.values, expected, promise<Real>);
      } else {
        is_sketched = true;
        own = worse(check_by_invariants(world_, normalised(i), own_.first, factors.values, promise<Real>),
                    {factors.estimate, promise<Real>, "the error estimate"});
      }
      if (problem_.vectors) {
        own = worse(own, check_vectors(world_, normalised(i), on_host(factors.u), factors.values, on_host(factors.vt),
                                       vector_promise<Real>));
      }
      own.what += diagnosis(factors);
      check = worse(check, own);
    }
    if (is_sketched)
      context_.notes.emplace_back("what LAPACK would take too long to repeat was checked by a sketch and the norm");
    return check;
  }

  void report(const measure::Timing& timing, study::CaseResult& result) override {
    const auto& factors = solver_->factors(0);
    const double n = problem_.cols, entries = static_cast<double>(problem_.count) * problem_.rows * n;
    // The arithmetic of the cheapest route, whichever ran: the Gram matrix, and its reduction to tridiagonal form.
    result.work = {.bytes = entries * sizeof(Real),
                   .flops = (problem_.vectors ? 3 : 1) * entries * n + problem_.count * 4 * n * n * n / 3,
                   .working_set = entries * sizeof(Real)};
    result.fom = problem_.count / timing.seconds.median;
    result.fom_unit = "matrices/s";
    result.has_even_shares = factors.method != Method::tsqr;  // whose tree ends on one rank
    result.results.set("rows", rows_);
    result.results.set("cols", cols_);
    result.results.set("singular_values", factors.values);
    result.results.set("method", method_names[static_cast<int>(factors.method)]);
    if (problem_.method == Method::automatic && problem_.count == 1 && factors.method == Method::gram) {
      context_.treat_as("method", "gram");
    }
    result.results.set("error_estimate", factors.estimate);
    const auto routines = solver_->routines_run();
    result.results.set("routines", routines);
    // Each path is named for its usual maker, so what another made is worth a note.
    const char* const other = context_.linalg == linalg::Path::vendor ? "Tributary" : "LAPACK";
    for (const auto& line : routines) {
      if (line.find(other) != std::string::npos)
        context_.notes.push_back(formatted("--linalg {} ran {}", context_.linalg_name(), line));
    }
    if (file_) result.findings.push_back("singular values " + study::preview(factors.values));
  }

  void save() override {
    if (!problem_.vectors) return;
    const auto& factors = solver_->factors(0);
    const auto files = options_.vector_files;
    const Index k = problem_.cols;
    const auto u = on_host(factors.u), vt = on_host(factors.vt);
    // The rows of `matrix`, from row `top` of the file, some megabytes at a time.
    const auto write_rows = [k](const auto& file, const HostMatrix& matrix, Index top) {
      comm::in_pieces(matrix.rows, (1 << 19) / k + 1, [&](Index first, Index count) {
        std::vector<Real> rows(count * k);
        for (Index j = 0; j < k; ++j) {
          for (Index i = 0; i < count; ++i) rows[i * k + j] = static_cast<Real>(matrix.column(j)[first + i]);
        }
        file.write((top + first) * k, rows);
      });
    };
    const auto columns_of = [](const HostMatrix& matrix, Index first, Index count) {
      return std::vector<Real>(matrix.column(first), matrix.column(first) + count * matrix.rows);
    };
    // For a wide matrix the two factors change places, each transposed.
    save_npy<Real>(world_, files[0], {rows_, k}, [&](const auto& file) {
      if (!is_wide()) write_rows(file, u, own_.first);
      if (is_wide() && world_.is_root()) file.write(0, columns_of(vt, 0, k));
    });
    save_npy<Real>(world_, files[1], {k}, [&](const auto& file) {
      if (world_.is_root()) file.write(0, std::vector<Real>(factors.values.begin(), factors.values.end()));
    });
    save_npy<Real>(world_, files[2], {k, cols_}, [&](const auto& file) {
      if (!is_wide() && world_.is_root()) write_rows(file, vt, 0);
      for (Index j = 0; is_wide() && j < k; ++j) file.write(j * cols_ + own_.first, columns_of(u, j, 1));
    });
  }

 private:
  bool is_wide() const { return rows_ < cols_; }

  void open_file() {
    world_.together([&] {
      const auto& file = file_.emplace(source_of(context_.parameters, "input", io::Purpose::matrix));
      context_.parameters.set("rows", options_.rows = file.rows());
      context_.parameters.set("cols", options_.cols = file.cols());
      context_.notes = file.notes();
    });
  }

  linalg::Matrix<const Real> fill(linalg::Matrix<Real> a, Index which) {
    const auto& stream = streams_.front();
    const Index entries = a.stride * a.cols;
    if (file_ && which > 0) {
      stream.copy("tributary::svd::duplicate", a.data, matrices_[0].data, entries);
    } else if (const auto& file = file_) {
      const auto window = is_wide() ? io::Window{0, rows_, own_.first, own_.count, a.stride, 1}
                                    : io::Window{own_.first, own_.count, 0, cols_, 1, a.stride};
      world_.together([&] {
        fill_from_host(stream, a.data, entries * sizeof(Real),
                       [&](void* to) { file->read(window, static_cast<Real*>(to)); });
      });
    } else if (const auto condition = options_.condition) {
      fill_conditioned(stream, context_.linalg, a, options_.seed, which, own_.first, problem_.rows, *condition);
    } else {
      fill_uniform(stream, a, options_.seed, which, own_.first);
    }
    return a;
  }

  HostMatrix on_host(linalg::Matrix<const Real> a, std::vector<double> memory = {}) const {
    memory.resize(a.rows * a.cols);
    HostMatrix host{std::move(memory), a.rows, a.cols};
    const Index runs = a.stride == a.rows ? 1 : a.cols, length = a.rows * a.cols / runs;
    for (Index run = 0; run < runs; ++run) {
      comm::in_pieces(length, 1 << 20, [&](Index first, Index count) {
        const auto piece = download(streams_.front(), a.data + run * a.stride + first, count);
        std::copy(piece.begin(), piece.end(), host.values.begin() + run * length + first);
      });
    }
    return host;
  }

  /// Why a route may have missed the promise.
  std::string diagnosis(const Factors<Real>& factors) const {
    if (std::isinf(factors.values.front())) return " (the largest value is beyond the range of a double)";
    if (factors.estimate <= promise<Real>) return "";
    const char* why = factors.method == Method::gram
                          ? "gram squares the condition number, and this matrix is too ill-conditioned for that"
                      : factors.method == Method::cholqr
                          ? "cholqr broke down: the matrix is rank-deficient, or nearly so"
                          : "the SVD of R did not converge";
    return formatted(" ({}{})", why, problem_.method == Method::automatic ? "" : "; use --method auto");
  }

  Context context_;
  Options options_;
  const comm::World& world_;
  std::optional<io::DataFile> file_;
  Index rows_ = 0, cols_ = 0, stride_ = 0;
  Problem problem_;
  Share own_;
  std::vector<Stream> streams_;
  std::vector<Buffer<Real>> buffers_;
  std::vector<linalg::Matrix<const Real>> matrices_;
  std::unique_ptr<Solver<Real>> solver_;
};

}  // namespace

std::unique_ptr<Case> make_case(const Context& context) {
  return make_in_precision<SvdCase>(context);
}

}  // namespace tributary::svd
