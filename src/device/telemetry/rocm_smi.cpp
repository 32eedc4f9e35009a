// Telemetry from AMD's ROCm SMI. The constants and structures are those of rocm_smi.h, from ROCm 6 on.
#include <tributary/device/telemetry/library.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>

#include <tributary/support/format.hpp>

namespace tributary::device {
namespace {

class RocmSmi final : public Sensors {
 public:
  RocmSmi(const std::string& pci_address, const std::filesystem::path& folder)
      : library_(folder, {"librocm_smi64.so", "librocm_smi64.so.7", "librocm_smi64.so.1"}) {
    if (!library_.call("rsmi_init", std::uint64_t{0}))
      throw std::runtime_error("ROCm SMI does not start; see what rocm-smi says");
    unsigned domain = 0, bus = 0, slot = 0, function = 0;
    std::sscanf(pci_address.c_str(), "%x:%x:%x.%x", &domain, &bus, &slot, &function);
    const auto wanted = std::uint64_t{domain} << 32 | bus << 8 | slot << 3 | function;
    for (const double devices = library_.number<std::uint32_t>("rsmi_num_monitor_devices"); index_ < devices;
         ++index_) {
      if (std::uint64_t found = 0; library_.call("rsmi_dev_pci_id_get", index_, &found) && found == wanted) return;
    }
    throw std::runtime_error(formatted("ROCm SMI knows no GPU at the PCI address {}", pci_address));
  }

  const char* library_name() const override { return "ROCm SMI"; }

  /// The reasons for a lower clock are in a structure that changes between releases. So the two that follow from the
  /// device's own thresholds are derived here.
  LoadReading read_load() override {
    const auto link = pcie_link();
    LoadReading load{.clock_mhz = levels_of(system_clock).current_rate() / 1e6,
                     .memory_clock_mhz = levels_of(memory_clock).current_rate() / 1e6,
                     .celsius = junction_celsius(current_temperature),
                     .watts = watts(),
                     .pcie_generation = generation_of(link.rates.current_rate()),
                     .pcie_width = link.rates.is_valid() ? link.lanes[link.rates.current] : not_reported};
    if (load.celsius >= junction_celsius(critical_temperature)) load.clock_reasons |= thermal_slowdown;
    if (load.watts >= 0.98 * power_cap_watts()) load.clock_reasons |= power_cap;
    return load;
  }

  StatusReading read_status() override {
    const auto link = pcie_link();
    StatusReading status{.max_clock_mhz = levels_of(system_clock).max_rate() / 1e6,
                         .max_memory_clock_mhz = levels_of(memory_clock).max_rate() / 1e6,
                         .power_cap_watts = power_cap_watts(),
                         .default_power_cap_watts = number("rsmi_dev_power_cap_default_get") / 1e6,
                         .max_pcie_generation = generation_of(link.rates.max_rate()),
                         .max_pcie_width = link.rates.is_valid()
                                               ? *std::max_element(link.lanes.begin(), link.lanes.end())
                                               : not_reported,
                         .pcie_replays = number("rsmi_dev_pci_replay_counter_get")};
    if (std::array<std::uint64_t, 2> errors{};
        library_.call("rsmi_dev_ecc_count_get", index_, memory_controller, errors.data())) {
      status.corrected_ecc_errors = errors[0];
      status.uncorrected_ecc_errors = errors[1];
    }
    if (std::uint32_t pages = 0;
        library_.call("rsmi_dev_memory_reserved_pages_get", index_, &pages, static_cast<void*>(nullptr))) {
      status.remapped_rows = pages;
    }
    return status;
  }

  double joules() override {
    std::uint64_t count = 0, timestamp = 0;
    float microjoules_each = 0;
    if (!library_.call("rsmi_dev_energy_count_get", index_, &count, &microjoules_each, &timestamp)) return not_reported;
    return 1e-6 * microjoules_each * count;
  }

  std::string identity() override { return std::to_string(index_); }

  PeerLink link_to(const std::string& identity) override {
    const auto other = static_cast<std::uint32_t>(std::stoul(identity));
    std::uint64_t hops = 0, min_mb_s = 0, max_mb_s = 0;
    int type = 0;
    if (!library_.call("rsmi_topo_get_link_type", index_, other, &hops, &type)) return {};
    if (type != xgmi) return {formatted("PCIe, {}", counted(hops, "hop"))};
    // Only direct neighbours have a bandwidth.
    if (!library_.call("rsmi_minmax_bandwidth_get", index_, other, &min_mb_s, &max_mb_s) || max_mb_s == 0)
      return {"XGMI through another GPU"};
    return {formatted("XGMI at {} GB/s", max_mb_s / 1000), 1e-3 * max_mb_s};
  }

 private:
  static constexpr int system_clock = 0, memory_clock = 4;                 // rsmi_clk_type_t
  static constexpr std::uint32_t junction_sensor = 1;                      // rsmi_temperature_type_t
  static constexpr int current_temperature = 0, critical_temperature = 5;  // rsmi_temperature_metric_t
  static constexpr std::uint64_t memory_controller = 1;                    // rsmi_gpu_block_t
  static constexpr int xgmi = 2;                                           // RSMI_IO_LINK_TYPE
  static constexpr std::size_t max_levels = 33;

  /// rsmi_frequencies_t: the rates at which a clock or a link can run, and the index of the present one.
  struct Levels {
    bool has_deep_sleep;
    std::uint32_t count, current;
    std::array<std::uint64_t, max_levels> rates;

    bool is_valid() const { return current < count && count <= max_levels; }
    double current_rate() const { return is_valid() ? rates[current] : not_reported; }
    double max_rate() const { return is_valid() ? *std::max_element(rates.begin(), rates.end()) : not_reported; }
  };

  /// rsmi_pcie_bandwidth_t.
  struct PcieLink {
    Levels rates;
    std::array<std::uint32_t, max_levels> lanes;
  };

  /// PCIe's generations make 2.5, 5, 8, 16, 32 and 64 billion transfers a second.
  static double generation_of(double transfers) {
    return transfers < 6e9 ? std::round(transfers / 2.5e9) : std::round(std::log2(transfers / 1e9));
  }

  template <class... Arguments>
  double number(const char* name, Arguments... arguments) const {
    return library_.number<std::uint64_t>(name, index_, arguments...);
  }

  Levels levels_of(int clock) const {
    Levels levels{};
    return library_.call("rsmi_dev_gpu_clk_freq_get", index_, clock, &levels) ? levels : Levels{};
  }

  PcieLink pcie_link() const {
    PcieLink link{};
    return library_.call("rsmi_dev_pci_bandwidth_get", index_, &link) ? link : PcieLink{};
  }

  double junction_celsius(int metric) const {
    return library_.number<std::int64_t>("rsmi_dev_temp_metric_get", index_, junction_sensor, metric) / 1000;
  }

  double power_cap_watts() const { return number("rsmi_dev_power_cap_get", std::uint32_t{0}) / 1e6; }

  double watts() const {
    std::uint64_t microwatts = 0;
    int type = 0;
    return library_.call("rsmi_dev_power_get", index_, &microwatts, &type) ? 1e-6 * microwatts : not_reported;
  }

  ManagementLibrary library_;
  std::uint32_t index_ = 0;
};

}  // namespace

std::unique_ptr<Sensors> open_rocm_smi(const std::string& pci_address, const std::filesystem::path& folder) {
  return std::make_unique<RocmSmi>(pci_address, folder);
}

}  // namespace tributary::device
