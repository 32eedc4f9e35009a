#include <tributary/workloads/allreduce/options.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include <tributary/comm/mpi_calls.hpp>
#include <tributary/io/format.hpp>
#include <tributary/workloads/allreduce/hiding.hpp>
#include <tributary/workloads/allreduce/overlap_compute.hpp>
#include <tributary/workloads/allreduce/pattern.hpp>

namespace tributary::allreduce {
namespace {

constexpr const char* complete = "tributary::allreduce: the result is complete";

class AllreduceCase final : public Case {
 public:
  explicit AllreduceCase(const Context& context)
      : context_(context),
        options_(context.parameters),
        world_(context.world),
        pattern_{options_.type, options_.reduction, world_.size(), {0, 0}, options_.transport == "nccl"},
        count_(options_.bytes / size_of(options_.type)) {
    const Index per_stream = share_of(count_, options_.streams, 0).count;
    const Index per_bucket = std::max<Index>(1, options_.bucket_bytes / size_of(pattern_.type));
    bucket_ = options_.overlap ? std::min(per_bucket, per_stream) : per_stream;
    context.ignore("linalg", "an all-reduce has no dense work");
    if (options_.reduction == comm::Reduction::avg && options_.type >= comm::Type::i8 &&
        world_.size() > largest_exact(options_.type)) {
      throw Skip(formatted("over {} ranks, an average in this type is 0 or overflows, so it cannot be checked",
                           world_.size()));
    }
  }

  Footprint footprint() const override {
    const auto beside = options_.overlap ? OverlapCompute::footprint(options_.overlap_rows) : Footprint{};
    return {(options_.in_place ? 1.0 : 2.0) * options_.bytes + beside.device + sizeof(Index),
            beside.host + context_.comm.staging_bytes(bucket_bytes())};
  }

  void set_up() override {
    std::vector<std::pair<std::string, int>> weights;
    for (Index s = 0; s < options_.streams; ++s) weights.emplace_back(formatted("stream {}", s), 1);
    if (options_.overlap) weights.emplace_back("compute", 1000);
    streams_ = make_streams(weights);
    context_.note_overlap(streams_);
    if (options_.overlap) {
      compute_ = std::make_unique<OverlapCompute>(world_, streams_.back(), options_.overlap_rows, options_.seed);
    }
    input_ = {"tributary::allreduce::input", options_.bytes};
    output_ = options_.in_place ? input_ : Buffer<char>("tributary::allreduce::output", options_.bytes);
    wrong_on_device_ = {"tributary::allreduce::wrong", 1};
    context_.comm.reserve(bucket_bytes());
    if (world_.size() == 1)
      context_.notes.emplace_back("one rank communicates nothing, so these are the times of a copy at most");
    const bool is_ordering = pattern_.reduction == comm::Reduction::min || pattern_.reduction == comm::Reduction::max;
    if (is_ordering && comm::type_names[static_cast<int>(options_.type)].starts_with("uint") &&
        options_.transport != "nccl" && comm::mpi::misorders_unsigned()) {
      context_.notes.emplace_back("this MPI's min and max take unsigned types as signed, so user-defined ones ran");
    }
  }

  void adjust(measure::Sampling& sampling) const override {
    sampling.operations = options_.iterations;
    sampling.rule = options_.average;
  }

  /// Sizes the compute to last as long as the reduction, so that all of that could hide.
  void time_parts(const Stopwatch& stopwatch) override {
    if (!compute_) return;
    const auto time = [&](bool reduces, Index passes) {
      return stopwatch({[&] { run(options_.iterations, reduces, passes); }, [&] { finish(); }, [&] { prepare(); }});
    };
    constexpr Index trial_passes = 4;
    reduce_seconds_ = time(true, 0);
    passes_ = static_cast<Index>(std::ceil(reduce_seconds_.median / time(false, trial_passes).median * trial_passes));
    compute_seconds_ = time(false, passes_);
  }

  void prepare() override {
    refill();
    if (compute_) compute_->poison();
    wait_for_all(streams_, "tributary::allreduce: the clock starts next");
  }

  void enqueue() override { run(options_.iterations, true, passes_); }
  void finish() override { wait_for_all(streams_, complete); }

  study::Check check() override {
    // In place, each timed operation fed the next, so only a pass of its own has a known result.
    Index wrong = options_.in_place && options_.iterations > 1 ? 0 : wrong_elements();
    const auto compute = compute_ ? compute_->check() : study::Check{};
    prepare();
    run(1, true, passes_);
    finish();
    wrong = std::max(wrong, wrong_elements());
    wrong_ = wrong;
    return compute.passed() ? study::Check{static_cast<double>(wrong), 0, "the count of wrong elements"} : compute;
  }

  void report(const measure::Timing& timing, study::CaseResult& result) override {
    const double ranks = world_.size(), algbw = 1e-9 * options_.bytes / timing.seconds.median;
    if (world_.size() > 1) result.fom = algbw * 2 * (ranks - 1) / ranks;
    result.fom_unit = "GB/s";
    constexpr std::array whose{"rank 0's", "the mean over ranks of the", "the fastest rank's", "the slowest rank's"};
    auto& results = result.results;
    results.set("bytes", options_.bytes);
    results.set("comm", options_.transport);
    results.set("algbw_gb_s", algbw);
    results.set("busbw_gb_s", result.fom ? study::Value(*result.fom) : study::Value());
    results.set("wrong", wrong_);
    results.set("timing_rule",
                formatted("{} time per operation, of {} {}", whose.at(static_cast<int>(options_.average)),
                          options_.iterations, options_.is_blocking ? "each awaited" : "queued back to back"));
    if (!compute_) return;
    // Where the streams take turns nothing can hide, and a difference between the times is noise or the cache's.
    const bool can_hide = !world_.any(!streams_.back().is_asynchronous());
    const auto hiding = hiding_of(reduce_seconds_, compute_seconds_, timing.seconds);
    results.set("reduce_seconds", reduce_seconds_.median);
    results.set("compute_seconds", compute_seconds_.median);
    results.set("hidden_fraction", can_hide ? study::Value(hiding.fraction) : study::Value());
    if (can_hide && world_.size() > 1) result.findings.push_back(hiding.finding);
  }

 private:
  Index bucket_bytes() const { return bucket_ * size_of(pattern_.type); }

  void refill() {
    pattern_.draws = Random(options_.seed, round_++);
    if (!options_.in_place) streams_.front().poison(output_.data(), options_.bytes);
    fill(streams_.front(), pattern_, world_.rank(), input_.data(), count_);
  }

  /// Each bucket's share of the compute is queued before it, as a backward pass would be, and since MPI blocks.
  void run(Index iterations, bool reduces, Index passes) {
    const Index buckets = (count_ + bucket_ - 1) / bucket_;
    for (Index iteration = 0; iteration < iterations; ++iteration) {
      for (Index b = 0; b < buckets; ++b) {
        if (passes > 0) compute_->enqueue(share_of(passes, buckets, b).count);
        if (!reduces) continue;
        context_.comm.all_reduce(streams_[b % options_.streams], input_.data() + b * bucket_bytes(),
                                 output_.data() + b * bucket_bytes(), std::min(bucket_, count_ - b * bucket_),
                                 pattern_.type, pattern_.reduction);
      }
      if (options_.is_blocking) wait_for_all(streams_, "tributary::allreduce: --blocking 1");
    }
  }

  Index wrong_elements() const {
    count_wrong(streams_.front(), pattern_, output_.data(), count_, wrong_on_device_.data());
    return static_cast<Index>(
        world_.sum(static_cast<double>(download(streams_.front(), wrong_on_device_.data(), 1)[0])));
  }

  Context context_;
  Options options_;
  const comm::World& world_;
  Pattern pattern_;
  Index count_, bucket_ = 0, round_ = 0, passes_ = 0;
  study::Seconds reduce_seconds_, compute_seconds_;
  study::Value wrong_;
  std::vector<Stream> streams_;
  Buffer<char> input_, output_;
  Buffer<Index> wrong_on_device_;
  std::unique_ptr<OverlapCompute> compute_;
};

}  // namespace

std::unique_ptr<Case> make_case(const Context& context) {
  return std::make_unique<AllreduceCase>(context);
}

}  // namespace tributary::allreduce
