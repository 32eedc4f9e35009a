#include <tributary/workloads/logreg/case.hpp>

#include <optional>

#include <tributary/io/data_file.hpp>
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
    if (options_.has("input")) open_file();
    rows_ = context.global_size("rows");
    cols_ = options_.count("cols");
    length_ = cols_ + (options_.flag("intercept") ? 1 : 0);
    own_ = context.world.share(rows_);

    const Index most_rows = share_of(rows_, context.world.size(), 0).count;
    if (!options_.has("block-rows")) {
      options_.set("block-rows",
                   std::min(share_of(most_rows, options_.count("streams"), 0).count, comm::max_mpi_count));
    }
    using Sync = Schedule::Sync;
    schedule_ = {options_.is("sync", "op")      ? Sync::op
                 : options_.is("sync", "block") ? Sync::block
                                                : Sync::end,
                 options_.is("variant", "fused"), std::min(options_.count("block-rows"), most_rows), context.linalg};
  }

  Footprint footprint() const override {
    const double data = own_.count * (cols_ + 1.0) * sizeof(Real), vector = (length_ + 1.0) * sizeof(double);
    return {data + 3 * vector + Evaluator<Real>::bytes(schedule_, options_.count("streams"), cols_),
            (file_ && !runs_on_host ? data : 0) + (options_.flag("fit") ? 220 : 10) * vector +
                scan_bytes<Real>(own_.count, cols_) + context_.staging_bytes(vector)};
  }

  void set_up() override {
    choose_coefficients();
    streams_ = context_.make_streams();
    features_ = uninitialised<Rows<Real>>("tributary::logreg::features", own_.count, cols_);
    labels_ = uninitialised<Vector<Real>>("tributary::logreg::labels", own_.count);
    beta_ = uninitialised<Vector<Real>>("tributary::logreg::beta", length_);
    sums_ = uninitialised<Vector<Real>>("tributary::logreg::sums", length_ + 1);
    if (file_) {
      read_rows(*file_);
    } else {
      generate(stream(), options_.count("seed"), own_.first, features_, labels_);
    }
    context_.connect(sums_.size() * sizeof(Real));
    evaluator_ = std::make_unique<Evaluator<Real>>(streams_, context_.comm, schedule_, cols_, length_);
    if (options_.flag("fit")) {
      fit_ = fit(
          host_rows(), [this](const auto& beta) { return evaluate(beta); }, coefficients_,
          options_.number("l2").value_or(0), options_.count("max-iterations"));
      coefficients_ = fit_->coefficients;
      context_.notes.push_back(fit_->summary);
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
    results.set("rows", rows_);
    results.set("cols", cols_);
    results.set("loss", loss);
    results.set("gradient", gradient);
    results.set("gb_s", 1e-9 * bytes / timing.seconds.median);
    results.set("path", schedule_.is_fused ? "fused" : "unfused, " + options_.text("linalg"));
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
          io::Source{options_.text("input"), options_.has("labels") ? io::Purpose::matrix : io::Purpose::labelled,
                     options_.text("format"), options_.texts("drop"), options_.optional_text("label")});
      options_.set("rows", file.rows());
      options_.set("cols", file.cols());
      context_.notes = file.notes();
    });
  }

  void choose_coefficients() {
    coefficients_ = file_ || options_.flag("fit") ? std::vector<double>(length_)
                                                  : generated_coefficients(options_.count("seed"), length_);
    if (!options_.has("coefficients")) return;
    context_.world.together([&] {
      coefficients_ = io::read_vector(options_.text("coefficients"));
      if (std::ssize(coefficients_) == length_) return;
      throw InputError(
          options_.text("coefficients") + ": holds " + study::counted(std::ssize(coefficients_), "coefficient") +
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
        if (options_.has("labels")) return file.read(window, static_cast<Real*>(to));
        census = file.read<Real>(window, static_cast<Real*>(to), labels);
      });
    });
    world.together([&] {
      if (options_.has("labels")) census = io::read_labels<Real>(options_.text("labels"), rows_, own_.first, labels);
    });
    context_.notes.push_back(
        io::resolve_labels<Real>(world.all_gather(census), world.rank(), options_.optional_text("positive"), labels));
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
  study::Parameters& options_;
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
