// Telemetry from NVIDIA's NVML. The constants and the structure are those of nvml.h.
#include <tributary/device/telemetry/library.hpp>

#include <array>
#include <cmath>

#include <tributary/support/format.hpp>

namespace tributary::device {
namespace {

class Nvml final : public Sensors {
 public:
  Nvml(const std::string& uuid, const std::filesystem::path& folder) : library_(folder, {"libnvidia-ml.so.1"}) {
    if (!library_.call("nvmlInit_v2")) throw std::runtime_error("NVML does not start; see what nvidia-smi says");
    // A MIG instance is not found by this UUID, which is as it should be: NVML's figures are those of the whole card.
    if (!library_.call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &device_))
      throw std::runtime_error(formatted("NVML knows no whole GPU with the UUID {}; it may be a MIG instance", uuid));
  }

  const char* library_name() const override { return "NVML"; }

  LoadReading read_load() override {
    return {.clock_mhz = number("nvmlDeviceGetClockInfo", sm_clock),
            .memory_clock_mhz = number("nvmlDeviceGetClockInfo", memory_clock),
            .celsius = number("nvmlDeviceGetTemperature", die_sensor),
            .watts = number("nvmlDeviceGetPowerUsage") / 1000,
            .pcie_generation = number("nvmlDeviceGetCurrPcieLinkGeneration"),
            .pcie_width = number("nvmlDeviceGetCurrPcieLinkWidth"),
            .clock_reasons = clock_reasons()};
  }

  StatusReading read_status() override {
    const double memory_mhz = number("nvmlDeviceGetMaxClockInfo", memory_clock);
    const auto ecc_errors = [&](int type) {
      return library_.number<unsigned long long>("nvmlDeviceGetTotalEccErrors", device_, type, since_driver_loaded);
    };
    StatusReading status{
        .max_clock_mhz = number("nvmlDeviceGetMaxClockInfo", sm_clock),
        .max_memory_clock_mhz = memory_mhz,
        .rated_memory_gb_s = 2 * memory_mhz * number("nvmlDeviceGetMemoryBusWidth") / 8000,  // two transfers a cycle
        .power_cap_watts = number("nvmlDeviceGetEnforcedPowerLimit") / 1000,
        .default_power_cap_watts = number("nvmlDeviceGetPowerManagementDefaultLimit") / 1000,
        .max_pcie_generation = number("nvmlDeviceGetMaxPcieLinkGeneration"),
        .max_pcie_width = number("nvmlDeviceGetMaxPcieLinkWidth"),
        .pcie_replays = number("nvmlDeviceGetPcieReplayCounter"),
        .corrected_ecc_errors = ecc_errors(corrected),
        .uncorrected_ecc_errors = ecc_errors(uncorrected)};
    if (unsigned for_corrected = 0, for_uncorrected = 0, is_pending = 0, has_failed = 0; library_.call(
            "nvmlDeviceGetRemappedRows", device_, &for_corrected, &for_uncorrected, &is_pending, &has_failed)) {
      status.remapped_rows = for_corrected + for_uncorrected;
      status.is_remap_pending = is_pending != 0;
      status.has_remap_failed = has_failed != 0;
    }
    int links = 0, links_up = 0;
    for (unsigned link = 0; link < max_links; ++link) {
      const double state = number("nvmlDeviceGetNvLinkState", link);
      links += std::isnan(state) ? 0 : 1;
      links_up += state > 0 ? 1 : 0;
    }
    if (links > 0) status.gpu_links = links, status.gpu_links_up = links_up;
    return status;
  }

  double joules() override {
    return library_.number<unsigned long long>("nvmlDeviceGetTotalEnergyConsumption", device_) / 1000;
  }

  std::string identity() override { return bus_id("nvmlDeviceGetPciInfo_v3"); }

  PeerLink link_to(const std::string& identity) override {
    int direct = 0, switched = 0;
    for (unsigned link = 0; link < max_links; ++link) {
      if (!(number("nvmlDeviceGetNvLinkState", link) > 0)) continue;
      direct += bus_id("nvmlDeviceGetNvLinkRemotePciInfo_v2", link) == identity ? 1 : 0;
      switched += number("nvmlDeviceGetNvLinkRemoteDeviceType", link) == nvswitch ? 1 : 0;
    }
    if (switched > 0) return {"NVSwitch", switched * link_gb_s};
    if (direct > 0) return {counted(direct, "NVLink"), direct * link_gb_s};
    void* other = nullptr;
    if (!library_.call("nvmlDeviceGetHandleByPciBusId_v2", identity.c_str(), &other)) return {};
    const double level = number("nvmlDeviceGetTopologyCommonAncestor", other);
    return {level <= pcie_switches ? "PCIe switches"
            : level <= numa_node   ? "PCIe within a NUMA node"
            : level > numa_node    ? "PCIe between NUMA nodes"
                                   : ""};
  }

 private:
  static constexpr int sm_clock = 1, memory_clock = 2;      // nvmlClockType_t
  static constexpr int die_sensor = 0;                      // nvmlTemperatureSensors_t
  static constexpr int corrected = 0, uncorrected = 1;      // nvmlMemoryErrorType_t
  static constexpr int since_driver_loaded = 0;             // nvmlEccCounterType_t
  static constexpr int nvswitch = 2;                        // nvmlIntNvLinkDeviceType_t
  static constexpr int pcie_switches = 20, numa_node = 40;  // nvmlGpuTopologyLevel_t
  static constexpr unsigned max_links = 36;
  static constexpr double link_gb_s = 25;  // from Volta to Hopper; later links are faster

  struct PciInfo {
    std::array<char, 16> legacy_bus_id;
    std::array<unsigned, 5> numbers;
    std::array<char, 32> bus_id;
  };

  template <class... Arguments>
  double number(const char* name, Arguments... arguments) const {
    return library_.number<unsigned>(name, device_, arguments...);
  }

  template <class... Arguments>
  std::string bus_id(const char* name, Arguments... arguments) const {
    PciInfo info{};
    return library_.call(name, device_, arguments..., &info) ? info.bus_id.data() : "";
  }

  unsigned clock_reasons() const {
    unsigned long long bits = 0;
    // The function has had its present name since CUDA 12.2.
    if (!library_.call("nvmlDeviceGetCurrentClocksEventReasons", device_, &bits))
      library_.call("nvmlDeviceGetCurrentClocksThrottleReasons", device_, &bits);
    const auto reason = [&](unsigned long long mask, ClockReason meaning) { return (bits & mask) != 0 ? meaning : 0U; };
    // The bit of a hardware slowdown is also set beside those that give its cause.
    const unsigned cause = reason(0x20 | 0x40, thermal_slowdown) | reason(0x80, power_brake);
    return reason(0x4, power_cap) | reason(0x2, clock_setting) | (cause != 0 ? cause : reason(0x8, hardware_slowdown));
  }

  ManagementLibrary library_;
  void* device_ = nullptr;
};

}  // namespace

std::unique_ptr<Sensors> open_nvml(const std::string& uuid, const std::filesystem::path& folder) {
  return std::make_unique<Nvml>(uuid, folder);
}

}  // namespace tributary::device
