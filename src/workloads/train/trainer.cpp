#include <tributary/workloads/train/trainer.hpp>

#include <tributary/device/runtime.hpp>

namespace tributary::train {

/// MPI blocks the host, so whatever can run meanwhile is queued before each of its calls.
template <class Real>
void Trainer<Real>::queue_step(Index step, Extent extent) {
  const bool has_layers = extent != Extent::sparse, talks = extent == Extent::whole;
  Slot& slot = slots_[step % 2];
  if (step == 0) feed(0);

  // Forward, while the next batch comes from the host and is sorted.
  on_.main.wait_for(slot.fetched);
  on_.main.wait_for(buckets_.back().weighed);  // the last reader of the previous sums
  shard.look_up(on_.main, step, exchange.pooled.data());
  if (step + 1 < model_.steps) feed(step + 1);
  if (talks) exchange.forward(on_.main);
  if (has_layers) {
    on_.main.wait_for(layers_updated_);
    layers.forward(main_, step);

    // Backward. The tables wait for their gradients, so those come before the layers' own.
    layers.backward(main_);
    sloped_.record(on_.main);
    on_.weights.wait_for(sloped_);
    for (Bucket& bucket : buckets_) {
      weigh(weights_, bucket);
      bucket.weighed.record(on_.weights);
    }
  }
  if (talks) exchange.backward(on_.main);

  // The tables' update; and behind it the buckets' sums, and the layers' update.
  on_.main.wait_for(slot.sorted);
  shard.update(on_.main, step, exchange.gradients.data());
  slot.used.record(on_.main);
  if (!has_layers) return;
  for (const Bucket& bucket : buckets_) {
    on_.reduce.wait_for(bucket.weighed);
    if (talks) exchange.reduce(on_.reduce, bucket.numbers);
  }
  layers.update(on_.reduce);
  layers_updated_.record(on_.reduce);
}

template <class Real>
void Trainer<Real>::feed(Index step) {
  Slot& slot = slots_[step % 2];
  on_.ids.wait_for(slot.used);
  fetch(on_.ids, step);
  slot.fetched.record(on_.ids);
  shard.sort_ids(on_.ids, step);
  slot.sorted.record(on_.ids);
}

template <class Real>
void Trainer<Real>::fetch(const Stream& stream, Index step) const {
  shard.fetch_ids(stream, step, batches.ids(step));
  layers.fetch_labels(stream, step, batches.labels(step));
}

template <class Real>
void Trainer<Real>::weigh(const Lane<Real>& on, const Bucket& bucket) const {
  for (Index k = bucket.layers.count - 1; k >= 0; --k) layers.weigh(on, bucket.layers.first + k);
}

template <class Real>
void Trainer<Real>::queue_steps(Extent extent) {
  for (Index step = 0; step < model_.steps; ++step) queue_step(step, extent);
}

template <class Real>
std::vector<std::pair<std::string, std::function<void(Index)>>> Trainer<Real>::parts() {
  using Part = std::function<void(Index)>;
  const auto among_ranks = [&](const Part& part) { return split_.ranks > 1 ? part : Part(); };
  return {{"lookup", [this](Index step) { shard.look_up(on_.main, step, exchange.pooled.data()); }},
          {"exchange", among_ranks([this](Index) { exchange.forward(on_.main), exchange.backward(on_.main); })},
          {"forward", [this](Index step) { layers.forward(main_, step); }},
          {"backward",
           [this](Index) {
             layers.backward(main_);
             for (const Bucket& bucket : buckets_) weigh(main_, bucket);
           }},
          {"reduce", among_ranks([this](Index) {
             for (const Bucket& bucket : buckets_) exchange.reduce(on_.main, bucket.numbers);
           })},
          {"update",
           [this](Index step) {
             shard.sort_ids(on_.main, step);
             shard.update(on_.main, step, exchange.gradients.data());
             layers.update(on_.main);
           }},
          {"sort", [this](Index step) { shard.sort_ids(on_.main, step); }},
          {"fetch", [this](Index step) { fetch(on_.main, step); }}};
}

template <class Real>
typename Trainer<Real>::Streams Trainer<Real>::streams_for(const Context& context, bool overlaps) {
  std::vector<std::pair<std::string, int>> shares{{"main", 12}, {"weights", 6}, {"ids", 1}};
  if (device::build().runs_on_host && device::host_threads() < std::ssize(shares)) {
    context.ignore("schedule", "with so few threads, the streams take turns either way");
  }
  if (!overlaps) {
    const Stream only = make_streams({{"main", 1}}).front();
    return {only, only, only, only};
  }
  // On the host, a stream takes threads from the others.
  const bool reduces_apart = context.world.size() > 1 && !device::build().runs_on_host;
  if (reduces_apart) shares.emplace_back("reduce", 1);
  const auto streams = make_streams(shares);
  context.note_overlap(streams);
  return {streams[0], streams[1], reduces_apart ? urgent_in_place_of(streams[3], 0) : streams[1], streams[2]};
}

template <class Real>
Trainer<Real>::Trainer(const Context& context, const Options& options, const Model& model, const Split& split,
                       const Samples& samples)
    : on_(streams_for(context, options.overlaps)),
      batches(model, split, samples),
      shard(model, split, options.is_plain),
      layers(on_.main, model, split),
      exchange(context.comm, model, split, layers),
      model_(model),
      split_(split),
      main_{on_.main, linalg::make_dense<Real>(on_.main, context.linalg)},
      weights_(options.overlaps ? Lane<Real>{on_.weights, linalg::make_dense<Real>(on_.weights, context.linalg)}
                                : main_) {
  for (Index end = std::ssize(model.layers), k = end - 1; k >= 0; --k) {
    const Share numbers{model.layers[k].weights, model.layers[end - 1].end - model.layers[k].weights};
    if (k > 0 && numbers.count * Index{sizeof(Real)} < options.bucket_bytes) continue;
    buckets_.push_back({{k, end - k}, numbers, Event()});
    end = k;
  }
  wait("tributary::train: the set-up is complete");
}

template <class Real>
Footprint Trainer<Real>::footprint(const Context& context, const Options& options, const Model& model,
                                   const Split& split) {
  const auto exchange = Exchange<Real>::footprint(context.comm, model, split);
  const double dense = (options.overlaps ? 2 : 1) * linalg::footprint_of(context.linalg, {}, sizeof(Real)).device;
  return {Shard<Real>::bytes(model, split) + Layers<Real>::bytes(model, split) + exchange.device + dense,
          Batches<Real>::bytes(model, split) + exchange.host};
}

template <class Real>
void Trainer<Real>::restore() const {
  shard.restore(on_.main);
  layers.restore(on_.main);
  wait("tributary::train: the clock starts next");
}

template <class Real>
void Trainer<Real>::poison() const {
  layers.poison(on_.main);
  exchange.poison(on_.main);
  wait("tributary::train: the clock starts next");
}

template <class Real>
void Trainer<Real>::wait(const char* reason) const {
  for (const Stream* stream : {&on_.main, &on_.weights, &on_.reduce, &on_.ids}) stream->wait(reason);
}

template class Trainer<float>;
template class Trainer<double>;

}  // namespace tributary::train
