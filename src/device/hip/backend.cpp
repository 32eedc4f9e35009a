#include <tributary/device/backend.hpp>

#include <tributary/device/hip/native.hpp>

namespace tributary {

using device::check;

struct Event::State {
  hipEvent_t event = nullptr;
  ~State() { static_cast<void>(hipEventDestroy(event)); }
};

Event::Event(Clock clock) : state_(std::make_unique<State>()) {
  check(hipEventCreateWithFlags(&state_->event, clock == Clock::on ? hipEventDefault : hipEventDisableTiming),
        "hipEventCreateWithFlags");
}
Event::Event(Event&&) noexcept = default;
Event& Event::operator=(Event&&) noexcept = default;
Event::~Event() = default;

void Event::record(const Stream& stream) {
  check(hipEventRecord(state_->event, native(stream.instance())), "hipEventRecord");
}

void Event::hold(const Stream& stream) const {
  check(hipStreamWaitEvent(native(stream.instance()), state_->event, 0), "hipStreamWaitEvent");
}

void Event::block() const {
  check(hipEventSynchronize(state_->event), "hipEventSynchronize");
}

double Event::seconds_since(const Event& origin) const {
  float milliseconds = 0;
  check(hipEventElapsedTime(&milliseconds, origin.state_->event, state_->event), "hipEventElapsedTime");
  return milliseconds * 1e-3;
}

namespace device {

int visible_devices() {
  int count = 0;
  return hipGetDeviceCount(&count) == hipSuccess ? count : 0;
}

double free_bytes() {
  std::size_t available = 0, total = 0;
  check(hipMemGetInfo(&available, &total), "hipMemGetInfo");
  return static_cast<double>(available);
}

Properties backend::query_properties() {
  hipDeviceProp_t facts{};
  hipUUID uuid{};
  const int id = ExecutionSpace().hip_device();
  check(hipGetDeviceProperties(&facts, id), "hipGetDeviceProperties");
  check(hipDeviceGetUuid(&uuid, id), "hipDeviceGetUuid");
  // The dies of one package may have one UUID, but never one bus address.
  const auto bus = std::to_string(facts.pciDomainID) + ":" + std::to_string(facts.pciBusID);
  return {facts.name, "GPU-" + spell_uuid(uuid.bytes) + "@" + bus, facts.multiProcessorCount, facts.warpSize,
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
  check(hipMemcpyAsync(to, from, bytes, hipMemcpyDefault, native(instance)), "hipMemcpyAsync");
}

void backend::fill(const Instance& instance, void* to, int byte, std::size_t bytes) {
  check(hipMemsetAsync(to, byte, bytes, native(instance)), "hipMemsetAsync");
}

}  // namespace device
}  // namespace tributary
