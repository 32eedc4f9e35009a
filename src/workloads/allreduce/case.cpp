#include <tributary/workloads/allreduce/case.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include <tributary/comm/mpi_calls.hpp>
#include <tributary/io/format.hpp>
#include <tributary/workloads/allreduce/backdrop.hpp>
#include <tributary/workloads/allreduce/pattern.hpp>

namespace tributary::allreduce {
namespace {

constexpr const char* complete = "tributary::allreduce: the result is complete";

template <class Enumeration>
Enumeration named(const std::vector<std::string>& names, const std::string& name) {
  return static_cast<Enumeration>(std::find(names.begin(), names.end(), name) - names.begin());
}

class AllreduceCase final : public Case {
 public:
  explicit AllreduceCase(const Context& context)
      : context_(context),
        options_(context.parameters),
        world_(context.world),
        pattern_{named<comm::Type>(comm::type_names, options_.text("datatype")),
                 named<comm::Reduction>(comm::reduction_names, options_.text("op")),
                 world_.size(),
                 {0, 0},
                 options_.is("comm", "nccl")},
        bytes_(options_.count("bytes")),
        count_(bytes_ / size_of(pattern_.type)),
        iterations_(options_.count("iters")),
        is_blocking_(options_.count("blocking") == 1),
        is_in_place_(options_.flag("in-place")) {
    const Index per_stream = share_of(count_, options_.count("streams"), 0).count;
    const Index per_bucket = std::max<Index>(1, options_.count("bucket-bytes") / size_of(pattern_.type));
    bucket_ = options_.flag("overlap") ? std::min(per_bucket, per_stream) : per_stream;
  }

  Footprint footprint() const override {
    const auto backdrop = options_.flag("overlap") ? Backdrop::footprint(options_.count("overlap-rows")) : Footprint{};
    return {(is_in_place_ ? 1.0 : 2.0) * bytes_ + backdrop.device + sizeof(Index),
            backdrop.host + context_.comm.staging_bytes(bucket_bytes())};
  }

  void set_up() override {
    std::vector<std::pair<std::string, int>> weights;
    for (Index s = 0; s < options_.count("streams"); ++s) weights.emplace_back(formatted("stream {}", s), 1);
    if (options_.flag("overlap")) weights.emplace_back("compute", 1000);
    streams_ = make_streams(weights);
    context_.note_overlap(streams_);
    reducers_ = options_.count("streams");
    if (options_.flag("overlap")) {
      backdrop_ =
          std::make_unique<Backdrop>(world_, streams_.back(), options_.count("overlap-rows"), options_.count("seed"));
    }
    input_ = {"tributary::allreduce::input", bytes_};
    output_ = is_in_place_ ? input_ : Buffer<char>("tributary::allreduce::output", bytes_);
    wrong_on_device_ = {"tributary::allreduce::wrong", 1};
    context_.comm.reserve(bucket_bytes());
    if (world_.size() == 1)
      context_.notes.emplace_back("one rank communicates nothing, so these are the times of a copy at most");
    const bool is_ordering = pattern_.reduction == comm::Reduction::min || pattern_.reduction == comm::Reduction::max;
    if (is_ordering && options_.text("datatype").starts_with("uint") && !options_.is("comm", "nccl") &&
        comm::mpi::misorders_unsigned()) {
      context_.notes.emplace_back("this MPI's min and max take unsigned types as signed, so user-defined ones ran");
    }
  }

  void adjust(measure::Sampling& sampling) const override {
    sampling.operations = iterations_;
    sampling.rule = static_cast<measure::RankRule>(options_.count("average"));
  }

  /// Sizes the compute to last as long as the reduction, so that all of that could hide.
  void time_parts(const Stopwatch& stopwatch) override {
    if (!backdrop_) return;
    const auto time = [&](bool reduces, Index passes) {
      return stopwatch({[&] { run(iterations_, reduces, passes); }, [&] { finish(); }, [&] { prepare(); }});
    };
    constexpr Index trial_passes = 4;
    reduce_seconds_ = time(true, 0);
    passes_ = static_cast<Index>(std::ceil(reduce_seconds_ / time(false, trial_passes) * trial_passes));
    compute_seconds_ = time(false, passes_);
  }

  void prepare() override {
    refill();
    if (backdrop_) backdrop_->poison();
    wait_for_all(streams_, "tributary::allreduce: the clock starts next");
  }

  void enqueue() override { run(iterations_, true, passes_); }
  void finish() override { wait_for_all(streams_, complete); }

  study::Check check() override {
    // In place, each timed operation fed the next, so only a pass of its own has a known result.
    Index wrong = is_in_place_ && iterations_ > 1 ? 0 : wrong_elements();
    const auto compute = backdrop_ ? backdrop_->check() : study::Check{};
    prepare();
    run(1, true, passes_);
    finish();
    wrong = std::max(wrong, wrong_elements());
    wrong_ = wrong;
    return compute.passed() ? study::Check{static_cast<double>(wrong), 0, "the count of wrong elements"} : compute;
  }

  void report(const measure::Timing& timing, study::CaseResult& result) override {
    const double ranks = world_.size(), algbw = 1e-9 * bytes_ / timing.seconds.median;
    if (world_.size() > 1) result.fom = algbw * 2 * (ranks - 1) / ranks;
    result.fom_unit = "GB/s";
    constexpr std::array whose{"rank 0's", "the mean over ranks of the", "the fastest rank's", "the slowest rank's"};
    auto& results = result.results;
    results.set("bytes", bytes_);
    results.set("comm", options_.text("comm"));
    results.set("algbw_gb_s", algbw);
    results.set("busbw_gb_s", result.fom ? study::Value(*result.fom) : study::Value());
    results.set("wrong", wrong_);
    results.set("timing_rule", formatted("{} time per operation, of {} {}", whose.at(options_.count("average")),
                                         iterations_, is_blocking_ ? "each awaited" : "queued back to back"));
    if (!backdrop_) return;
    const double hidden =
        std::clamp((reduce_seconds_ + compute_seconds_ - timing.seconds.median) / reduce_seconds_, 0.0, 1.0);
    results.set("reduce_seconds", reduce_seconds_);
    results.set("compute_seconds", compute_seconds_);
    results.set("hidden_fraction", hidden);
    if (world_.size() > 1 && streams_.back().is_asynchronous()) {
      result.findings.push_back(study::with_unit(hidden, study::Unit::percent) +
                                " of the all-reduce hides behind compute");
    }
  }

 private:
  Index bucket_bytes() const { return bucket_ * size_of(pattern_.type); }

  void refill() {
    pattern_.draws = Random(options_.count("seed"), round_++);
    if (!is_in_place_) streams_.front().poison(output_.data(), bytes_);
    fill(streams_.front(), pattern_, world_.rank(), input_.data(), count_);
  }

  /// Each bucket's share of the compute is queued before it, as a backward pass would be, and since MPI blocks.
  void run(Index iterations, bool reduces, Index passes) {
    const Index buckets = (count_ + bucket_ - 1) / bucket_;
    for (Index iteration = 0; iteration < iterations; ++iteration) {
      for (Index b = 0; b < buckets; ++b) {
        if (passes > 0) backdrop_->enqueue(share_of(passes, buckets, b).count);
        if (!reduces) continue;
        context_.comm.all_reduce(streams_[b % reducers_], input_.data() + b * bucket_bytes(),
                                 output_.data() + b * bucket_bytes(), std::min(bucket_, count_ - b * bucket_),
                                 pattern_.type, pattern_.reduction);
      }
      if (is_blocking_) wait_for_all(streams_, "tributary::allreduce: --blocking 1");
    }
  }

  Index wrong_elements() const {
    count_wrong(streams_.front(), pattern_, output_.data(), count_, wrong_on_device_.data());
    return static_cast<Index>(
        world_.sum(static_cast<double>(download(streams_.front(), wrong_on_device_.data(), 1)[0])));
  }

  Context context_;
  study::Parameters& options_;
  const comm::World& world_;
  Pattern pattern_;
  Index bytes_, count_, iterations_, bucket_ = 0, reducers_ = 1, round_ = 0, passes_ = 0;
  bool is_blocking_, is_in_place_;
  double reduce_seconds_ = 0, compute_seconds_ = 0;
  study::Value wrong_;
  std::vector<Stream> streams_;
  Buffer<char> input_, output_;
  Buffer<Index> wrong_on_device_;
  std::unique_ptr<Backdrop> backdrop_;
};

}  // namespace

std::unique_ptr<Case> make_case(const Context& context) {
  return std::make_unique<AllreduceCase>(context);
}

}  // namespace tributary::allreduce
