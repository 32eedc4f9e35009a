#include <tributary/workloads/embed/case.hpp>

#include <tributary/workloads/embed/placement.hpp>
#include <tributary/workloads/save.hpp>

namespace tributary::embed {
namespace {

// Outputs are kept for the check up to this size, and older ones are then overwritten.
constexpr double kept_output_bytes = 128e6;

template <class Real>
class EmbedCase final : public Case {
 public:
  explicit EmbedCase(const Context& context)
      : context_(context), options_(context.parameters), inputs_(context), lane_count_(options_.count("streams")) {
    const bool is_split = options_.is("placement", "sharded") || options_.is("placement", "root");
    placement_ = is_split ? make_split_table(context, inputs_) : make_whole_table(context, inputs_);
    most_own_ = inputs_.part_of(0, context.world.rank()).count;
    choose_variant();
    // A whole number of rounds, so that a batch overwrites only what its own stream wrote.
    const double round_bytes =
        static_cast<double>(lane_count_) * inputs_.part_of(0, 0).count * inputs_.hidden * sizeof(Real);
    kept_ = std::min(inputs_.batches,
                     lane_count_ * std::max<Index>(1, static_cast<Index>(kept_output_bytes / round_bytes)));
    if (options_.has("output")) kept_ = inputs_.batches;
  }

  Footprint footprint() const override {
    const double stride = Linear<Real>::stride_for(inputs_.width), size = sizeof(Real);
    const double rows = most_own_ * stride * size, weights = inputs_.hidden * stride * size;
    const double out = static_cast<double>(most_own_) * inputs_.hidden * size;
    const double lane = rows + linalg::footprint_of(context_.linalg, {}, sizeof(Real)).device;
    const auto table = placement_->footprint();
    return {table.device + kept_ * out +
                (is_fused_ ? FusedLinear::bytes(inputs_.width, inputs_.hidden) : weights + lane_count_ * lane),
            table.host + 2 * weights + rows + out};
  }

  void set_up() override {
    streams_ = context_.make_streams();
    const auto& first = streams_.front();
    inputs_.load_layer();
    placement_->set_up(first);
    if constexpr (std::is_same_v<Real, float>) {
      if (is_fused_) fused_ = std::make_unique<FusedLinear>(first, inputs_.weights, inputs_.bias, inputs_.width);
    }
    if (!is_fused_) linear_ = std::make_unique<Linear<Real>>(first, inputs_.weights, inputs_.bias, inputs_.width);
    for (const auto& stream : streams_) {
      lanes_.push_back({stream, std::ssize(lanes_), linear_.get(), fused_.get()});
      if (is_fused_) continue;
      lanes_.back().dense = linalg::make_dense<Real>(stream, context_.linalg);
      lanes_.back().rows = Linear<Real>::make_rows(stream, most_own_, inputs_.width);
    }
    outputs_ = {"tributary::embed::outputs", kept_ * most_own_ * inputs_.hidden};
  }

  void prepare() override {
    streams_.front().poison(outputs_.data(), outputs_.size());
    wait_for_all(streams_, "tributary::embed: the clock starts next");
  }

  void enqueue() override {
    for (Index k = 0; k < inputs_.batches; ++k) placement_->run(lanes_[k % lane_count_], k, output_of(k));
  }

  void finish() override { wait_for_all(streams_, "tributary::embed: the outputs are complete"); }

  study::Check check() override {
    study::Check check;
    context_.world.together([&] {
      check = inputs_.check(0, {});
      for_each_kept(
          [&](Index position, const auto& outputs) { check = worse(check, inputs_.check(position, outputs)); });
    });
    return check;
  }

  void report(const measure::Timing& timing, study::CaseResult& result) override {
    const double lookups = inputs_.total_ids, row = inputs_.width * sizeof(Real);
    result.work = {.bytes = lookups * (row + inputs_.hidden * sizeof(Real)),
                   .flops = 2 * lookups * inputs_.width * inputs_.hidden,
                   .link_bytes = lookups * (placement_->is_on_host() ? row : sizeof(Index)),
                   .working_set = std::min<double>(inputs_.vocab, lookups) * row +
                                  static_cast<double>(kept_) * inputs_.batch_ids * inputs_.hidden * sizeof(Real)};
    result.fom = lookups / timing.seconds.median;
    result.fom_unit = "lookups/s";
    double last_batch_sum = 0;
    const auto last = output_of(inputs_.batches - 1);
    for (const Real value : download(streams_.front(), last.data(), last.size())) last_batch_sum += std::abs(value);
    result.results.set("vocab", inputs_.vocab);
    result.results.set("embedding_dim", inputs_.width);
    result.results.set("seconds_per_batch", timing.seconds.median / inputs_.batches);
    result.results.set("device_bytes", static_cast<Index>(context_.world.max(footprint().device)));
    result.results.set("checksum", context_.world.sum(last_batch_sum));
    result.results.set("path", is_fused_ ? "fused" : "unfused, " + options_.text("linalg"));
  }

  void save() override {
    if (!options_.has("output")) return;
    save_npy<Real>(context_.world, options_.text("output"), {inputs_.total_ids, inputs_.hidden}, [&](const auto& file) {
      for_each_kept([&](Index position, const auto& outputs) { file.write(position * inputs_.hidden, outputs); });
    });
  }

 private:
  void choose_variant() {
    const bool can_fuse = std::is_same_v<Real, float> && FusedLinear::suits(inputs_.width, inputs_.hidden) &&
                          !placement_->is_on_host() && !options_.is("placement", "root");
    if (options_.is("variant", "fused") && !can_fuse) {
      throw Skip(
          "the fused kernel needs a GPU that looks up its own rows, f32, and dimensions that are multiples of 4");
    }
    is_fused_ =
        options_.is("variant", "fused") || (options_.is("variant", "auto") && can_fuse && !context_.is_linalg_chosen);
    options_.set("variant", is_fused_ ? "fused" : "unfused");
  }

  Rows<Real> output_of(Index batch) const {
    return Rows<Real>(outputs_.data() + batch % kept_ * most_own_ * inputs_.hidden,
                      inputs_.part_of(batch, context_.world.rank()).count, inputs_.hidden);
  }

  /// Calls `call(position of the first id, outputs)` for this rank's part of each batch that is still held.
  template <class Call>
  void for_each_kept(Call call) const {
    for (Index k = inputs_.batches - kept_; k < inputs_.batches; ++k) {
      const auto out = output_of(k);
      call(inputs_.batch(k).first + inputs_.part_of(k, context_.world.rank()).first,
           download(streams_.front(), out.data(), out.size()));
    }
  }

  Context context_;
  study::Parameters& options_;
  Inputs<Real> inputs_;
  Index lane_count_, most_own_ = 0, kept_ = 0;
  bool is_fused_ = false;
  std::vector<Stream> streams_;
  std::unique_ptr<Placement<Real>> placement_;
  std::unique_ptr<Linear<Real>> linear_;
  std::unique_ptr<FusedLinear> fused_;
  std::vector<Lane<Real>> lanes_;
  Buffer<Real> outputs_;
};

}  // namespace

std::unique_ptr<Case> make_case(const Context& context) {
  return make_in_precision<EmbedCase>(context);
}

}  // namespace tributary::embed
