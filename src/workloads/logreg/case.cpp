#include <tributary/workloads/logreg/options.hpp>

#include <optional>

#include <tributary/comm/records.hpp>
#include <tributary/io/data_file.hpp>
#include <tributary/workloads/file_options.hpp>
#include <tributary/workloads/logreg/evaluator.hpp>
#include <tributary/workloads/logreg/fit.hpp>
#include <tributary/workloads/logreg/generate.hpp>
#include <tributary/workloads/logreg/scan.hpp>

namespace tributary::logreg {
namespace {

template <class Real>
class LogregCase final : public Case {
 public:
  explicit LogregCase(const Context& context) : context_(context), options_(context.parameters) {
    if (options_.graph) require_graphs();
    if (options_.graph && options_.sync != Sync::end) throw Skip("the host cannot wait inside a graph; use --sync end");
    if (options_.input) open_file();
    rows_ = options_.global_size(context.world, "rows", options_.rows);
    cols_ = options_.cols;
    length_ = cols_ + (options_.intercept ? 1 : 0);
    own_ = context.world.share(rows_);

    const Index most_rows = share_of(rows_, context.world.size(), 0).count;
    const Index block_rows =
        options_.block_rows.value_or(std::min(share_of(most_rows, options_.streams, 0).count, comm::max_mpi_count));
    context.parameters.set("block-rows", block_rows);
    schedule_ = {options_.sync, options_.variant, std::min(block_rows, most_rows), context.linalg};
    context.treat_as("block-rows", schedule_.block_rows);
    context.ignore_lone_transport();
    if (schedule_.is_one_pass()) {
      context.ignore("linalg", "only --variant unfused calls a library");
    } else if (context.linalg == linalg::Path::plain) {
      context.treat_as("linalg", "portable");  // which differs only in the matrix product
    }
  }

  std::string data_shape() const override { return shape_of_file(options_.input, rows_, cols_); }

  Footprint footprint() const override {
    const double data = own_.count * (cols_ + 1.0) * sizeof(Real), vector = (length_ + 1.0) * sizeof(double);
    return {data + 3 * vector + Evaluator<Real>::bytes(schedule_, options_.streams, cols_),
            (file_ && !runs_on_host ? data : 0) + (options_.fit ? 220 : 10) * vector +
                scan_bytes<Real>(own_.count, cols_) + context_.staging_bytes(vector)};
  }

  void set_up() override {
    choose_coefficients();
    streams_ = context_.make_streams(options_.streams);
    if (!context_.world.any(stream().is_asynchronous())) context_.ignore("sync", no_waits);
    features_ = uninitialised<Rows<Real>>("tributary::logreg::features", own_.count, cols_);
    labels_ = uninitialised<Vector<Real>>("tributary::logreg::labels", own_.count);
    beta_ = uninitialised<Vector<Real>>("tributary::logreg::beta", length_);
    sums_ = uninitialised<Vector<Real>>("tributary::logreg::sums", length_ + 1);
    if (file_) {
      read_rows(*file_);
    } else {
      generate(stream(), options_.seed, own_.first, features_, labels_);
    }
    context_.connect(sums_.size() * sizeof(Real));
    evaluator_ = std::make_unique<Evaluator<Real>>(streams_, context_.comm, schedule_, cols_, length_);
    if (options_.graph) {
      stream().zero(beta_.data(), length_);
      stream().wait("tributary::logreg: every stream reads the coefficients next");
      evaluator_->capture({features_, labels_}, beta_, sums_);
    }
    if (options_.fit) {
      fit_ = fit(
          host_rows(), [this](const auto& beta) { return evaluate(beta); }, coefficients_, options_.l2,
          options_.max_iterations);
      coefficients_ = fit_->coefficients;
      context_.notes.push_back(fit_->summary);
      if (!fit_->caveat.empty()) context_.notes.push_back(fit_->caveat);
    }
    upload(stream(), beta_.data(), std::vector<Real>(coefficients_.begin(), coefficients_.end()));
  }

  void prepare() override {
    stream().poison(sums_.data(), sums_.size());
    wait_for_all(streams_, "tributary::logreg: the clock starts next");
  }
  void enqueue() override { evaluator_->enqueue({features_, labels_}, beta_, sums_); }
  void finish() override { stream().wait("tributary::logreg: the result is complete"); }

  study::Check check() override { return check_sums(host_rows(), on_host(beta_), on_host(sums_)); }

  void report(const measure::Timing& timing, study::CaseResult& result) override {
    auto gradient = on_host(sums_);
    const double loss = gradient.back(), bytes = rows_ * (cols_ + 1.0) * sizeof(Real);
    gradient.pop_back();
    result.work = {.bytes = bytes, .flops = 4.0 * rows_ * cols_, .working_set = bytes};
    result.fom = rows_ / timing.seconds.median;
    result.fom_unit = "rows/s";
    auto& results = result.results;
    result.has_even_shares = true;
    results.set("rows", rows_);
    results.set("cols", cols_);
    results.set("loss", loss);
    results.set("gradient", gradient);
    results.set("gb_s", 1e-9 * bytes / timing.seconds.median);
    results.set("path", variant_names[static_cast<int>(options_.variant)] +
                            (options_.variant == Variant::unfused ? ", " + context_.linalg_name() : ""));
    if (!fit_) return;
    results.set("coefficients", on_host(beta_));
    results.set("iterations", fit_->iterations);
    results.set("converged", fit_->converged);
    results.set("separable", fit_->separable);
    results.set("objective", loss + fit_->penalty);
    result.findings.push_back("loss " + study::spell(loss) + " at coefficients " + study::preview(on_host(beta_)));
  }

 private:
  const Stream& stream() const { return streams_.front(); }

  std::vector<double> on_host(const Vector<Real>& vector) const {
    const auto values = download(stream(), vector.data(), vector.size());
    return {values.begin(), values.end()};
  }

  void open_file() {
    context_.world.together([&] {
      const auto& file = file_.emplace(
          source_of(context_.parameters, "input", options_.labels ? io::Purpose::matrix : io::Purpose::labelled));
      context_.parameters.set("rows", options_.rows = file.rows());
      context_.parameters.set("cols", options_.cols = file.cols());
      context_.notes = file.notes();
    });
  }

  void choose_coefficients() {
    coefficients_ =
        file_ || options_.fit ? std::vector<double>(length_) : generated_coefficients(options_.seed, length_);
    if (!options_.coefficients) return;
    context_.world.together([&] {
      coefficients_ = io::read_vector(*options_.coefficients);
      if (std::ssize(coefficients_) == length_) return;
      throw InputError(
          *options_.coefficients + ": holds " + study::counted(std::ssize(coefficients_), "coefficient") +
          ", but the data have " + study::counted(cols_, "column") +
          (length_ > cols_ ? " and the intercept, which comes first" : "; an intercept needs --intercept"));
    });
  }

  void read_rows(const io::DataFile& file) {
    const auto& world = context_.world;
    const io::Window window{own_.first, own_.count, 0, cols_, cols_};
    std::vector<Real> labels(own_.count);
    io::LabelCensus census;
    world.together([&] {
      fill_from_host(stream(), features_.data(), features_.size() * sizeof(Real), [&](void* to) {
        if (options_.labels) return file.read(window, static_cast<Real*>(to));
        census = file.read<Real>(window, static_cast<Real*>(to), labels);
      });
    });
    world.together([&] {
      if (options_.labels) census = io::read_labels<Real>(*options_.labels, rows_, own_.first, labels);
    });
    io::LabelCensus classes;
    world.together([&, all = gather_records(world, census)] { classes = io::merge_labels(all); });
    context_.notes.push_back(
        io::resolve_labels<Real>({broadcast_record(world, classes), census}, 1, options_.positive, labels));
    upload(stream(), labels_.data(), labels);
  }

  std::vector<double> evaluate(const std::vector<double>& beta) {
    upload(stream(), beta_.data(), std::vector<Real>(beta.begin(), beta.end()));
    enqueue();
    auto sums = on_host(sums_);
    context_.world.broadcast(sums);  // the ranks must take the same branches, whatever order the transport adds in
    return sums;
  }

  HostRows host_rows() const {
    return seen_from_host<Real>(context_.world, stream(), {features_, labels_}, rows_, length_ > cols_);
  }

  Context context_;
  Options options_;
  std::optional<io::DataFile> file_;
  Index rows_ = 0, cols_ = 0, length_ = 0;
  Share own_;
  Schedule schedule_;
  std::vector<double> coefficients_;
  std::optional<Fit> fit_;
  std::vector<Stream> streams_;
  Rows<Real> features_;
  Vector<Real> labels_, beta_, sums_;
  std::unique_ptr<Evaluator<Real>> evaluator_;
};

}  // namespace

std::unique_ptr<Case> make_case(const Context& context) {
  return make_in_precision<LogregCase>(context);
}

}  // namespace tributary::logreg
