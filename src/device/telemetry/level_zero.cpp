// Telemetry from Intel's Level Zero Sysman. A rank may have a whole card, or one of its tiles (a subdevice).
#include <tributary/device/telemetry/library.hpp>

#include <algorithm>
#include <cstdio>
#include <optional>
#include <utility>

#include <tributary/device/telemetry/level_zero_types.hpp>
#include <tributary/support/format.hpp>

namespace tributary::device {
namespace {

class LevelZero final : public Sensors {
 public:
  LevelZero(std::string uuid, const std::filesystem::path& folder) : library_(folder, {"libze_loader.so.1"}) {
    if (!library_.call("zesInit", std::uint32_t{0}))
      throw std::runtime_error("Level Zero Sysman does not start; see what xpu-smi says");
    std::erase(uuid, '-');
    zes::Uuid bytes{};
    for (std::size_t i = 0; i < std::min(bytes.size(), uuid.size() / 2); ++i)
      std::sscanf(&uuid[2 * i], "%2hhx", &bytes[i]);
    for (const auto driver : list("zesDriverGet")) {
      if (library_.call("zesDriverGetDeviceByUuidExp", driver, bytes, &card_, &is_tile_, &tile_)) return;
    }
    throw std::runtime_error(formatted("Level Zero Sysman knows no GPU with the UUID {}", uuid));
  }

  const char* library_name() const override { return "Level Zero Sysman"; }

  LoadReading read_load() override {
    LoadReading load;
    for (const auto& [handle, properties] : clocks()) {
      const auto state = read<zes::FrequencyState>("zesFrequencyGetState", handle);
      if (state && properties.domain == zes::FrequencyProperties::memory)
        load.memory_clock_mhz = known(state->actual_mhz);
      if (!state || properties.domain != zes::FrequencyProperties::gpu) continue;
      load.clock_mhz = known(state->actual_mhz);
      const auto reason = [&](unsigned mask, ClockReason meaning) {
        return (state->throttle_reasons & mask) != 0 ? meaning : 0U;
      };
      load.clock_reasons |= reason(0x1 | 0x2 | 0x4 | 0x200, power_cap) | reason(0x8 | 0x100, thermal_slowdown) |
                            reason(0x10, power_brake);
    }
    for (const auto& [handle, properties] :
         parts<zes::TemperatureProperties>("zesDeviceEnumTemperatureSensors", "zesTemperatureGetProperties")) {
      if (properties.sensor == zes::TemperatureProperties::gpu)
        load.celsius = library_.number<double>("zesTemperatureGetState", handle);
    }
    if (const auto link = read<zes::PciState>("zesDevicePciGetState", card_))
      load.pcie_generation = known(link->speed.generation), load.pcie_width = known(link->speed.width);
    // Sysman gives no power, so it is the mean since the last reading.
    const auto now = energy(), before = std::exchange(last_energy_, now);
    if (now && before && now->microseconds > before->microseconds)
      load.watts = 1.0 * (now->microjoules - before->microjoules) / (now->microseconds - before->microseconds);
    return load;
  }

  StatusReading read_status() override {
    StatusReading status;
    for (const auto& [handle, clock] : clocks()) {
      if (clock.domain == zes::FrequencyProperties::gpu) status.max_clock_mhz = known(clock.max_mhz);
      if (clock.domain == zes::FrequencyProperties::memory) status.max_memory_clock_mhz = known(clock.max_mhz);
    }
    double memory_bytes_per_second = 0;
    for (const auto& part : parts<zes::MemoryProperties>("zesDeviceEnumMemoryModules", "zesMemoryGetProperties")) {
      if (const auto bandwidth = read<zes::MemoryBandwidth>("zesMemoryGetBandwidth", part.first))
        memory_bytes_per_second += bandwidth->max_bytes_per_second;
    }
    status.rated_memory_gb_s = known(1e-9 * memory_bytes_per_second);
    if (const auto domain = power_domain()) {
      status.default_power_cap_watts = known(1e-3 * domain->second.default_milliwatts);
      void* const unwanted = nullptr;
      if (zes::SustainedLimit cap{}; library_.call("zesPowerGetLimits", domain->first, &cap, unwanted, unwanted))
        status.power_cap_watts = known(1e-3 * cap.milliwatts);
    }
    if (const auto link = read<zes::PciProperties>("zesDevicePciGetProperties", card_)) {
      status.max_pcie_generation = known(link->max_speed.generation);
      status.max_pcie_width = known(link->max_speed.width);
    }
    status.corrected_ecc_errors = hardware_errors(zes::ErrorProperties::correctable);
    status.uncorrected_ecc_errors = hardware_errors(zes::ErrorProperties::uncorrectable);
    if (const auto states = enabled_ports(); !states.empty()) {
      status.gpu_links = states.size();
      status.gpu_links_up = std::count_if(states.begin(), states.end(),
                                          [](const auto& state) { return state.status == zes::PortState::healthy; });
    }
    return status;
  }

  double joules() override {
    const auto counter = energy();
    return counter ? 1e-6 * counter->microjoules : not_reported;
  }

  /// The card's and the tile's numbers in the fabric of Xe Links, or nothing if there is none.
  std::string identity() override {
    const auto own = ports();
    return own.empty() ? "" : name_of(own.front().second.id);
  }

  PeerLink link_to(const std::string& other) override {
    const auto own = identity();
    if (own.empty() || other.empty()) return {};
    if (own.substr(0, own.find(':')) == other.substr(0, other.find(':'))) return {"one card"};
    double gb_s = 0;
    int links = 0;
    for (const auto& state : enabled_ports()) {
      if (state.status != zes::PortState::healthy || name_of(state.remote) != other) continue;
      gb_s += 1e-9 * state.send.bits_per_second * state.send.lanes / 8;
      ++links;
    }
    return links == 0 ? PeerLink{"Xe Link through another tile"} : PeerLink{counted(links, "Xe Link"), known(gb_s)};
  }

 private:
  template <class Properties>
  using Parts = std::vector<std::pair<zes::Handle, Properties>>;

  /// Sysman gives 0 or -1 for what it does not know.
  static double known(double value) { return value > 0 ? value : not_reported; }
  static std::string name_of(const zes::PortId& id) { return formatted("{}:{}", id.card, id.tile); }

  template <class Structure, class... Arguments>
  std::optional<Structure> read(const char* name, Arguments... arguments) const {
    Structure value{};
    return library_.call(name, arguments..., &value) ? std::optional(value) : std::nullopt;
  }

  template <class... Arguments>
  std::vector<zes::Handle> list(const char* name, Arguments... arguments) const {
    std::uint32_t count = 0;
    if (!library_.call(name, arguments..., &count, static_cast<zes::Handle*>(nullptr))) return {};
    std::vector<zes::Handle> handles(count);
    return library_.call(name, arguments..., &count, handles.data()) ? handles : std::vector<zes::Handle>();
  }

  /// The card's parts of one kind, or only those on this rank's tile.
  template <class Properties>
  Parts<Properties> parts(const char* list_name, const char* properties_name) const {
    Parts<Properties> found;
    for (const auto handle : list(list_name, card_)) {
      const auto part = read<Properties>(properties_name, handle);
      if (part && (!is_tile_ || (part->is_on_tile && part->tile == tile_))) found.emplace_back(handle, *part);
    }
    return found;
  }

  Parts<zes::FrequencyProperties> clocks() const {
    return parts<zes::FrequencyProperties>("zesDeviceEnumFrequencyDomains", "zesFrequencyGetProperties");
  }

  Parts<zes::PortProperties> ports() const {
    return parts<zes::PortProperties>("zesDeviceEnumFabricPorts", "zesFabricPortGetProperties");
  }

  std::vector<zes::PortState> enabled_ports() const {
    std::vector<zes::PortState> states;
    for (const auto& port : ports()) {
      const auto state = read<zes::PortState>("zesFabricPortGetState", port.first);
      if (state && state->status != zes::PortState::disabled) states.push_back(*state);
    }
    return states;
  }

  /// The domain that covers exactly this rank's device.
  std::optional<std::pair<zes::Handle, zes::PowerProperties>> power_domain() const {
    for (const auto& domain : parts<zes::PowerProperties>("zesDeviceEnumPowerDomains", "zesPowerGetProperties")) {
      if (domain.second.is_on_tile == is_tile_) return domain;
    }
    return std::nullopt;
  }

  std::optional<zes::EnergyCounter> energy() const {
    const auto domain = power_domain();
    return domain ? read<zes::EnergyCounter>("zesPowerGetEnergyCounter", domain->first) : std::nullopt;
  }

  /// Leaves out the categories that software causes, such as resets.
  double hardware_errors(int severity) const {
    std::optional<double> errors;
    for (const auto& [handle, set] : parts<zes::ErrorProperties>("zesDeviceEnumRasErrorSets", "zesRasGetProperties")) {
      constexpr bool clears_counters = false;
      const auto state = read<zes::ErrorState>("zesRasGetState", handle, clears_counters);
      if (!state || set.severity != severity) continue;
      for (const int category : {zes::ErrorState::compute, zes::ErrorState::non_compute, zes::ErrorState::cache})
        errors = errors.value_or(0) + state->by_category[category];
    }
    return errors.value_or(not_reported);
  }

  ManagementLibrary library_;
  zes::Handle card_ = nullptr;
  bool is_tile_ = false;
  std::uint32_t tile_ = 0;
  std::optional<zes::EnergyCounter> last_energy_;
};

}  // namespace

std::unique_ptr<Sensors> open_level_zero(const std::string& uuid, const std::filesystem::path& folder) {
  return std::make_unique<LevelZero>(uuid, folder);
}

}  // namespace tributary::device
