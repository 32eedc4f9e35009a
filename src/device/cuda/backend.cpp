#include <tributary/device/backend.hpp>

#include <tributary/device/cuda/native.hpp>

namespace tributary {

using device::check;

struct Event::State {
  cudaEvent_t event = nullptr;
  ~State() { static_cast<void>(cudaEventDestroy(event)); }
};

Event::Event(Clock clock) : state_(std::make_unique<State>()) {
  check(cudaEventCreateWithFlags(&state_->event, clock == Clock::on ? cudaEventDefault : cudaEventDisableTiming),
        "cudaEventCreateWithFlags");
}
Event::Event(Event&&) noexcept = default;
Event& Event::operator=(Event&&) noexcept = default;
Event::~Event() = default;

void Event::record(const Stream& stream) {
  check(cudaEventRecord(state_->event, native(stream.instance())), "cudaEventRecord");
}

void Event::hold(const Stream& stream) const {
  check(cudaStreamWaitEvent(native(stream.instance()), state_->event, 0), "cudaStreamWaitEvent");
}

void Event::block() const {
  check(cudaEventSynchronize(state_->event), "cudaEventSynchronize");
}

double Event::seconds_since(const Event& origin) const {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, origin.state_->event, state_->event), "cudaEventElapsedTime");
  return milliseconds * 1e-3;
}

namespace device {

int visible_devices() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

double free_bytes() {
  std::size_t available = 0, total = 0;
  check(cudaMemGetInfo(&available, &total), "cudaMemGetInfo");
  return static_cast<double>(available);
}

Properties backend::query_properties() {
  cudaDeviceProp facts{};
  check(cudaGetDeviceProperties(&facts, ExecutionSpace().cuda_device()), "cudaGetDeviceProperties");
  return {facts.name, "GPU-" + spell_uuid(facts.uuid.bytes), facts.multiProcessorCount, facts.warpSize,
          static_cast<std::size_t>(facts.l2CacheSize)};
}

std::vector<Instance> backend::make_instances(const std::vector<int>& weights) {
  std::vector<Instance> instances;
  for (const auto& space : Kokkos::Experimental::partition_space(ExecutionSpace(), weights)) {
    instances.push_back({space});
  }
  return instances;
}

void backend::adopt_thread(const Instance&) {}

void backend::copy(const Instance& instance, void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, native(instance)), "cudaMemcpyAsync");
}

void backend::fill(const Instance& instance, void* to, int byte, std::size_t bytes) {
  check(cudaMemsetAsync(to, byte, bytes, native(instance)), "cudaMemsetAsync");
}

}  // namespace device
}  // namespace tributary
