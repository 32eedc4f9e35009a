#include <cmath>

#include <miniapp/cases/train/check.hpp>
#include <miniapp/cases/train/dump.hpp>
#include <miniapp/cases/train/file_input.hpp>
#include <miniapp/cases/train/findings.hpp>
#include <miniapp/cases/train/overflow.hpp>
#include <miniapp/cases/train/schedule_record.hpp>
#include <miniapp/cases/train/work.hpp>
#include <miniapp/measure/exposed.hpp>
#include <miniapp/run/precision.hpp>
#include <tributary/comm/transport_table.hpp>
#include <tributary/device/graph.hpp>
#include <tributary/device/runtime.hpp>
#include <tributary/support/format.hpp>
#include <tributary/support/input_error.hpp>

namespace tributary::train {
namespace {

constexpr const char* steps_complete = "tributary::train: the steps are complete";

/// The first step whose loss is not finite or has exploded, if there is one. A temporary spike is allowed. Adagrad's
/// first steps move every weight by about the whole learning rate, so a spike of one step is usual there, and may come
/// last.
std::optional<Index> diverged_step(const std::vector<double>& losses, bool is_adagrad) {
  constexpr double max_spike = 1000, max_final = 10;
  const double start = std::max(losses.front(), std::log(2.0));
  const Index last = std::ssize(losses) - 1;
  const bool may_end_in_spike = is_adagrad && last > 0 && losses[last - 1] <= max_final * start;
  for (Index step = 0; step <= last; ++step) {
    if (!(losses[step] <= start * (step < last || may_end_in_spike ? max_spike : max_final))) return step;
  }
  return std::nullopt;
}

/// The part of a case that is the same in every precision: its sizes, its memory, and what it reports of them.
class SizedCase : public Case {
 public:
  SizedCase(const Context& context, double max_kept_bytes)
      : context_(context),
        file_data_(read_input(context)),
        options_(context.parameters),
        model_(options_.require_model_on(context.world.size())),
        plan_(model_, options_.placement, context.world.size()),
        partition_(model_, plan_, context.world.rank()),
        dataset_(model_, options_.is_zipf, std::move(file_data_)),
        max_kept_bytes_(max_kept_bytes) {
    if (options_.dump) require_dumpable(model_);
    if (options_.graph && !is_for_another_machine()) require_capturable();
    memory().keep_steps(model_, partition_, device::free_bytes() / memory_sharers(), max_kept_bytes);
    for (Index* kept : {&partition_.kept_steps, &partition_.kept_gradients})
      *kept = static_cast<Index>(context.world.min(*kept));
    note_ignored_options();
  }

  Footprint footprint() const override {
    return is_for_another_machine() ? Footprint{} : memory().parts(model_, partition_).total();
  }

  std::string data_shape() const override {
    if (is_for_another_machine()) return memory().explain(planned_ranks(), planned_bytes(), 1);
    return memory().explain(partition_.ranks, context_.world.min(device::free_bytes()), memory_sharers());
  }

  DryRun dry_run() const override {
    if (!is_for_another_machine()) {
      if (plan_.placement != Placement::automatic) return {};
      const double available = context_.world.min(device::free_bytes()) / memory_sharers();
      return {"; " + memory().describe(partition_.ranks, available, max_kept_bytes_)};
    }
    const Model model = options_.require_model_on(planned_ranks());
    const double need = memory().of_fullest_rank(model, {model, options_.placement, planned_ranks()}).total().device;
    if (need > planned_bytes()) {
      throw OutOfMemory(formatted("needs {} of device memory on its fullest rank, but --device-memory is {}",
                                  with_unit(need, study::Unit::bytes), with_unit(planned_bytes(), study::Unit::bytes)));
    }
    return {memory().describe(planned_ranks(), planned_bytes(), max_kept_on_gpu), false};
  }

  void save() override {
    if (!options_.dump) return;
    context_.world.propagate_errors([&] {
      if (context_.world.is_root()) dump(*options_.dump, model_, dataset_, options_.has_lists);
    });
  }

  // The most memory in which a rank keeps steps for the check. It is more on a GPU, because the case has its memory to
  // itself, whereas other programs share a CPU's.
  static constexpr double max_kept_on_gpu = 8e9, max_kept_on_cpu = 2e9;

 protected:
  bool is_for_another_machine() const { return options_.for_ranks || options_.device_memory; }

  MemoryPlan memory() const {
    return {context_.comm, options_, context_.linalg, is_for_another_machine() || device::properties().has_own_memory};
  }

  void report_sizes(study::CaseResult& result) const {
    std::vector<Index> rows, bags;
    for (const Table& table : model_.tables) rows.push_back(table.rows), bags.push_back(table.bag);
    std::vector<std::string> placements;
    for (const Placement one : plan_.placement_of_tables())
      placements.push_back(placement_names[static_cast<int>(one)]);
    auto& results = result.results;
    results.set("table_rows", rows);
    results.set("bags", bags);
    results.set("placements", placements);
    results.set("exchange_bytes", model_.batch_size * model_.pooled_width() * model_.activation_bytes());
    results.set("reduce_bytes",
                (model_.parameters() + partition_.replicated.rows * model_.embedding_dim) * model_.parameter_bytes());
    results.set("device_bytes", static_cast<Index>(context_.world.max(footprint().device)));
    results.set("path", context_.parameters.text("variant") + ", " + context_.linalg_name());

    const bool are_alike = std::equal(model_.tables.begin() + 1, model_.tables.end(), model_.tables.begin());
    const bool are_tables_even =
        plan_.placement == Placement::replicated ||
        (plan_.placement == Placement::table && are_alike && model_.table_count() % plan_.ranks == 0);
    // Inside a graph, a rank's own work cannot be told from its waits.
    result.has_even_shares =
        are_tables_even && model_.batch_size % plan_.ranks == 0 && !options_.input && !options_.graph;
  }

  Context context_;
  io::Categories file_data_;
  Options options_;
  Model model_;
  TablePlan plan_;
  Partition partition_;
  Dataset dataset_;

 private:
  int memory_sharers() const { return device::properties().has_own_memory ? 1 : context_.world.local_size(); }
  int planned_ranks() const { return static_cast<int>(options_.for_ranks.value_or(partition_.ranks)); }
  double planned_bytes() const {
    return options_.device_memory ? static_cast<double>(*options_.device_memory) : HUGE_VAL;
  }

  void require_capturable() const {
    constexpr Index max_steps = 1000;
    require_graphs();
    if (partition_.ranks > 1 && !comm::is_stream_ordered(context_.parameters.text("comm")))
      throw Skip("a graph cannot hold MPI's calls, which block the host; use --comm nccl");
    if (model_.steps > max_steps)
      throw Skip(formatted("a graph holds all of a sample's steps, and is limited to {}; lower --steps", max_steps));
  }

  void note_ignored_options() const {
    const auto& parameters = context_.parameters;
    context_.ignore_transport_on_one_rank();
    context_.ignore("streams", "--schedule decides the streams");
    if (parameters.has("table-rows")) context_.ignore("vocab", "--table-rows gives the rows");
    if (parameters.has("bags")) context_.ignore("bag", "--bags gives the bags");
    if (model_.activation_type != comm::Type::f16) context_.ignore("loss-scale", "only f16 needs it");
    if (model_.dense_features == 0 && parameters.has("bottom-layers"))
      context_.ignore("bottom-layers", "there are no dense features");
    if (model_.cross_layers == 0 && parameters.has("cross-rank"))
      context_.ignore("cross-rank", "there are no cross layers");
    if (partition_.ranks > 1) return;
    // The preset's placement is not the user's choice, so it needs no note.
    parameters.has("preset") ? context_.treat_as("placement", placement_names.front())
                             : context_.ignore("placement", "one rank holds everything");
    context_.ignore("bucket-bytes", "one rank sends nothing");
  }

  double max_kept_bytes_;
};

template <class T>
class TrainCase final : public SizedCase {
 public:
  using SizedCase::SizedCase;

  void set_up() override {
    if (is_for_another_machine()) throw InputError("--for-ranks and --device-memory have no meaning without --dry-run");
    if (device::build().runs_on_host && device::host_threads() < Streams::count_on_host) {
      context_.ignore("schedule", "there are fewer threads than streams, so nothing overlaps under either schedule");
    }
    context_.linalg = faster_path(context_, products_of_step(model_, partition_));
    const auto streams = Streams::make(options_.overlaps, partition_.ranks);
    if (options_.overlaps) context_.note_overlap({streams.main, streams.weights, streams.ids});
    batches_.emplace(model_, partition_, dataset_);
    trainer_.emplace(streams, context_.comm, model_, partition_, *batches_,
                     Settings{.dense_path = context_.linalg,
                              .arithmetic = arithmetic_of(context_.parameters),
                              .overlaps = options_.overlaps,
                              .is_plain = options_.is_plain,
                              .bucket_bytes = options_.bucket_bytes});
    // The libraries choose their algorithms and connect the ranks in their first calls, which a graph cannot hold.
    if (options_.graph) prepare(), trainer_->queue_steps(), finish();
    whole_ = steps_in(StepScope::full);
  }

  void time_parts(const Stopwatch& stopwatch) override {
    // A full run first leaves realistic inputs in the buffers of every task.
    prepare(), enqueue(), finish();
    const auto tasks = trainer_->schedule();
    const measure::Sampling usual{context_.parameters.count("warmup"), context_.parameters.optional_count("repeat")};
    auto of_task = usual;
    of_task.budget = usual.budget / static_cast<double>(tasks.size());
    of_task.operations = std::min<Index>(model_.steps, device::build().runs_on_host ? 2 : 10);
    task_seconds_.clear();
    for (const Task* task : tasks) {
      const auto queue = [&] {
        for (Index step = 0; step < of_task.operations; ++step) task->queue({step});
      };
      task_seconds_.push_back(
          task->is_empty ? 0 : Stopwatch{context_.world, of_task}.median({queue, [&] { finish(); }}, true));
    }
    // Like the tasks, this goes on from whatever the tables hold. Restoring them can take far longer than it does.
    auto tables_only = steps_in(StepScope::tables_only);
    tables_only.prepare = {};
    sparse_seconds_ = stopwatch.median(tables_only, !options_.graph) / model_.steps;
    if (partition_.ranks == 1) return;
    auto of_step = usual;
    of_step.budget = usual.budget / 2;
    of_step.operations = model_.steps;
    exposed_ = measure_exposed_communication(context_.world, whole_, steps_in(StepScope::no_communication),
                                             steps_in(StepScope::communication_only), of_step);
  }

  void prepare() override { trainer_->restore(), trainer_->poison(); }
  void enqueue() override { whole_.enqueue(); }
  void finish() override { trainer_->wait(steps_complete); }

  study::Check check() override {
    if (diverged_step(timed_losses(), model_.is_adagrad)) return {INFINITY, 0, "the losses"};
    const bool has_own_products = context_.linalg == linalg::Path::portable || context_.linalg == linalg::Path::plain;
    const auto verdict = check_training(context_.world, model_, partition_, *trainer_,
                                        arithmetic_of(context_.parameters).is_tf32, has_own_products);
    is_conclusive_ = verdict.is_conclusive;
    return verdict.check;
  }

  void report(const measure::Timing& timing, study::CaseResult& result) override {
    const auto losses = timed_losses();
    judge(losses, result);
    const double seconds = timing.seconds.median / model_.steps;
    const Batch<T> first = batches_->batch(0);
    const TableUse use(model_, partition_, first.held_ids, first.replicated_ids);
    result.fom = model_.batch_size / seconds;
    result.fom_unit = "samples/s";
    result.work = work_of(context_.world, model_, use);
    result.results.set("losses", losses);
    result.results.set("loss", losses.back());
    result.results.set("seconds_per_step", seconds);
    report_parts(seconds, result.results);
    result.results.set("lookup_gb_s", 1e-9 * context_.world.max(use.lookup_bytes) / seconds_of(Phase::lookup));
    report_sizes(result);
    report_matrix_units(context_, trainer_->used_matrix_units(), context_.linalg == linalg::Path::portable, result);
    if (partition_.ranks == 1) return;
    const RankLoad load{use.lookups, static_cast<double>(partition_.examples.count), exposed_.own_compute};
    if (const auto finding = find_imbalance(context_.world, load, plan_.placement)) result.findings.push_back(*finding);
  }

 private:
  /// All the steps, or a part of each, as something to time. Under --graph they are captured here.
  measure::Step steps_in(StepScope scope) {
    measure::Step step{[this, scope] { trainer_->queue_steps(scope); }, [this] { finish(); }};
    if (scope != StepScope::communication_only) step.prepare = [this] { trainer_->restore(); };
    if (!options_.graph) return step;
    step.enqueue = [this, graph = device::Graph(trainer_->streams().all(), step.enqueue)] {
      graph.launch(trainer_->streams().main, "tributary::train::graph");
    };
    return step;
  }

  /// Collective. The loss of each step of the last timed repetition. The check does not overwrite them.
  std::vector<double> timed_losses() const {
    auto losses = trainer_->layers.losses(trainer_->streams().main);
    losses.resize(model_.steps);
    context_.world.sum(losses);
    return losses;
  }

  /// Collective. Corrects the check's verdict for a training that diverged or overflowed, or that it could not follow.
  void judge(const std::vector<double>& losses, study::CaseResult& result) const {
    const auto diverged = diverged_step(losses, model_.is_adagrad);
    if (diverged && *diverged > 0) {
      result.status = study::Status::failed;
      result.reason =
          formatted("the training diverged: the loss went from {:.3g} to {:.3g} in {}; lower --learning-rate",
                    losses.front(), losses[*diverged], counted(*diverged, "step"));
    }
    if constexpr (std::is_same_v<T, Half>) {
      // Without a check an overflow can go unnoticed, since a ReLU may turn NaN into 0.
      const bool is_suspect = result.status == study::Status::failed || !options_.is_checked;
      if (const auto reason = is_suspect ? find_overflow(context_.world, model_, *trainer_) : std::nullopt)
        result.status = study::Status::failed, result.reason = *reason;
    }
    if (result.status == study::Status::passed && !is_conclusive_) {
      result.status = study::Status::unchecked;
      result.notes.push_back(formatted(
          "unchecked: there was room to keep {} of {} steps for the check, and the others gave different bits "
          "when run again, as a library or a reduction may; lower --steps or --batch-size",
          partition_.kept_steps, model_.steps));
    }
  }

  double seconds_of(Phase phase) const {
    const auto tasks = trainer_->schedule();
    double sum = 0;
    for (std::size_t i = 0; i < tasks.size(); ++i) sum += tasks[i]->phase == phase ? task_seconds_[i] : 0;
    return sum;
  }

  void report_parts(double step_seconds, study::Parameters& results) const {
    const double update = seconds_of(Phase::sort) + seconds_of(Phase::update_tables) + seconds_of(Phase::update_layers);
    results.set("phase_seconds", study::NamedNumbers{{"lookup", seconds_of(Phase::lookup)},
                                                     {"exchange", seconds_of(Phase::exchange)},
                                                     {"forward", seconds_of(Phase::forward)},
                                                     {"backward", seconds_of(Phase::backward)},
                                                     {"reduce", seconds_of(Phase::reduce)},
                                                     {"update", update}});
    results.set("sort_seconds", seconds_of(Phase::sort));
    results.set("fetch_seconds", seconds_of(Phase::fetch));
    results.set("sparse_seconds", sparse_seconds_);
    results.set("comm_seconds", seconds_of(Phase::exchange) + seconds_of(Phase::reduce));
    exposed_.scaled_to(step_seconds).record_in(results);
    if (!context_.world.is_root()) return;
    record_schedule(memory(), partition_.ranks, trainer_->schedule(), task_seconds_, results);
    results.set("schedule_blocks_host", !comm::is_stream_ordered(context_.parameters.text("comm")));
    results.set("schedule_is_serial", !options_.overlaps || !trainer_->streams().main.is_asynchronous());
  }

  std::optional<PinnedBatches<T>> batches_;
  std::optional<Trainer<T>> trainer_;
  measure::Step whole_;
  std::vector<double> task_seconds_;  // of each task of the schedule alone
  double sparse_seconds_ = 0;
  measure::ExposedCommunication exposed_;
  bool is_conclusive_ = true;
};

}  // namespace

std::unique_ptr<Case> make_case_keeping(const Context& context, double max_bytes) {
  return make_in_mixed_precision<TrainCase>(context, max_bytes);
}

std::unique_ptr<Case> make_case(const Context& context) {
  return make_case_keeping(context,
                           device::build().runs_on_host ? SizedCase::max_kept_on_cpu : SizedCase::max_kept_on_gpu);
}

}  // namespace tributary::train
