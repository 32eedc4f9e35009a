#include <tributary/workloads/embed/options.hpp>

#include <tributary/device/graph.hpp>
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
      : context_(context), options_(context.parameters), inputs_(context, options_) {
    const bool is_split = options_.placement == Home::sharded || options_.placement == Home::root;
    placement_ = is_split ? make_split_table(context, inputs_) : make_whole_table(context, inputs_);
    most_own_ = inputs_.part_of(0, context.world.rank()).count;
    choose_variant();
    if (options_.graph) require_graphs();
    if (options_.graph && !placement_->only_queues()) {
      throw Skip(
          "a graph needs batches in which the host has no part: --placement replicated or mapped, with pinned ids");
    }
    // A whole number of rounds, so that a batch overwrites only what its own stream wrote.
    const double round_bytes =
        static_cast<double>(options_.streams) * inputs_.part_of(0, 0).count * inputs_.hidden * sizeof(Real);
    kept_ = std::min(inputs_.batches,
                     options_.streams * std::max<Index>(1, static_cast<Index>(kept_output_bytes / round_bytes)));
    if (options_.output) kept_ = inputs_.batches;
  }

  Footprint footprint() const override {
    const double stride = Linear<Real>::stride_for(inputs_.width), size = sizeof(Real);
    const double rows = most_own_ * stride * size, weights = inputs_.hidden * stride * size;
    const double out = static_cast<double>(most_own_) * inputs_.hidden * size;
    const double each = rows + linalg::footprint_of(context_.linalg, {}, sizeof(Real)).device;
    const auto table = placement_->footprint();
    return {table.device + kept_ * out +
                (is_one_kernel() ? 2 * kernels::Layer<Real>::bytes(inputs_.width, inputs_.hidden)
                                 : weights + options_.streams * each),
            table.host + 2 * weights + rows + out};
  }

  std::string data_shape() const override { return shape_of_file(options_.table, inputs_.vocab, inputs_.width); }

  void set_up() override {
    streams_ = context_.make_streams(options_.streams);
    const auto& first = streams_.front();
    inputs_.load_layer();
    placement_->set_up(first);
    if (is_one_kernel()) {
      layer_ =
          std::make_unique<kernels::Layer<Real>>(upload_layer(first, inputs_.weights, inputs_.bias, inputs_.width));
    } else {
      linear_ = std::make_unique<Linear<Real>>(first, inputs_.weights, inputs_.bias, inputs_.width);
    }
    for (const auto& stream : streams_) {
      layer_streams_.push_back({stream, std::ssize(layer_streams_), linear_.get(), layer_.get(),
                                options_.variant == Variant::plain ? kernels::Version::plain : kernels::tuned});
      if (is_one_kernel()) continue;
      layer_streams_.back().dense = linalg::make_dense<Real>(stream, context_.linalg);
      layer_streams_.back().rows = Linear<Real>::make_rows(stream, most_own_, inputs_.width);
    }
    outputs_ = {"tributary::embed::outputs", kept_ * most_own_ * inputs_.hidden};
    if (!options_.graph) return;
    wait_for_all(streams_, "tributary::embed: every stream reads the table next");
    queue_batches();  // libraries allocate at first use
    wait_for_all(streams_, "tributary::embed: a graph is captured next");
    placement_->restart();
    graph_.emplace(streams_, [&] { queue_batches(); });
  }

  void prepare() override {
    streams_.front().poison(outputs_.data(), outputs_.size());
    wait_for_all(streams_, "tributary::embed: the clock starts next");
  }

  void enqueue() override { graph_ ? graph_->launch(streams_.front(), "tributary::embed::graph") : queue_batches(); }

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
    result.results.set("path", variant_names[static_cast<int>(options_.variant)] +
                                   (is_one_kernel() ? "" : ", " + context_.linalg_name()));
  }

  void save() override {
    if (!options_.output) return;
    save_npy<Real>(context_.world, *options_.output, {inputs_.total_ids, inputs_.hidden}, [&](const auto& file) {
      for_each_kept([&](Index position, const auto& outputs) { file.write(position * inputs_.hidden, outputs); });
    });
  }

 private:
  void queue_batches() {
    for (Index k = 0; k < inputs_.batches; ++k) placement_->run(layer_streams_[k % options_.streams], k, output_of(k));
  }

  void choose_variant() {
    const bool can_fuse = !placement_->is_on_host() && options_.placement != Home::root;
    if (options_.variant == Variant::automatic) {
      const bool is_faster = std::is_same_v<Real, float> && FusedLinear::suits(inputs_.width, inputs_.hidden);
      options_.variant = can_fuse && is_faster && !context_.is_linalg_chosen ? Variant::fused : Variant::unfused;
    }
    if (is_one_kernel() && !can_fuse) {
      throw Skip("one kernel for lookup and layer needs a rank that looks up its own rows in device memory");
    }
    context_.parameters.set("variant", variant_names[static_cast<int>(options_.variant)]);
  }

  bool is_one_kernel() const { return options_.variant != Variant::unfused; }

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
  Options options_;
  Inputs<Real> inputs_;
  Index most_own_ = 0, kept_ = 0;
  std::vector<Stream> streams_;
  std::unique_ptr<Placement<Real>> placement_;
  std::unique_ptr<Linear<Real>> linear_;
  std::unique_ptr<kernels::Layer<Real>> layer_;
  std::vector<LayerStream<Real>> layer_streams_;
  Buffer<Real> outputs_;
  std::optional<device::Graph> graph_;
};

}  // namespace

std::unique_ptr<Case> make_case(const Context& context) {
  return make_in_precision<EmbedCase>(context);
}

}  // namespace tributary::embed
