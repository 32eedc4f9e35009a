#include <unistd.h>

#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <functional>
#include <thread>

#include <tributary/device/network_cards.hpp>
#include <tributary/device/telemetry/library.hpp>

#include "catch.hpp"

using namespace tributary;

TEST_CASE("each vendor's management library gives the same readings of a mock GPU") {
  struct Vendor {
    const char* file;
    std::function<std::unique_ptr<device::Sensors>(bool is_known)> open;
    const char* other_gpu;
  };
  const std::string uuid = "00000000-0000-0000-0000-0000000000";
  const std::vector<Vendor> vendors{
      {"libnvidia-ml.so.1", [](bool) { return device::open_nvml("", TRIBUTARY_MOCKS); }, "1"},
      {"librocm_smi64.so.1",
       [](bool is_known) { return device::open_rocm_smi(is_known ? "0001:c1:01.0" : "", TRIBUTARY_MOCKS); }, "0"},
      {"libze_loader.so.1",
       [&](bool is_known) { return device::open_level_zero(uuid + (is_known ? "ab" : "00"), TRIBUTARY_MOCKS); },
       "8:0"}};
  for (const auto& [file, open, other_gpu] : vendors) {
    INFO(file);
    const auto sensors = open(true);
    const auto status = sensors->read_status();
    const double joules = sensors->joules();
    auto load = sensors->read_load();
    CHECK(std::vector{load.clock_mhz, load.celsius, load.pcie_generation, load.pcie_width} ==
          std::vector<double>{1400, 60, 5, 16});
    CHECK(std::vector{status.max_clock_mhz, status.power_cap_watts, status.max_pcie_generation,
                      status.max_pcie_width} == std::vector<double>{2000, 700, 5, 16});
    CHECK((load.clock_reasons == 0 && std::isnan(status.pcie_replays)));
    CHECK(sensors->link_to(other_gpu).gb_s == 50);

    setenv("MOCK_GPU_FAULTS", "hot ecc narrow link", 1);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    load = sensors->read_load();
    const auto later = sensors->read_status();
    unsetenv("MOCK_GPU_FAULTS");
    CHECK(std::vector{load.watts, load.celsius, load.pcie_width} == std::vector<double>{500, 91, 8});
    CHECK(load.clock_reasons == device::thermal_slowdown);
    CHECK(later.corrected_ecc_errors == status.corrected_ecc_errors + 1);
    CHECK((std::isnan(later.gpu_links) || (later.gpu_links == 2 && later.gpu_links_up == 1)));
    const double steps = (sensors->joules() - joules) / 50;
    CHECK((steps > 0.99 && steps < 100 && std::abs(steps - std::round(steps)) < 1e-3));
  }
  CHECK_THROWS_WITH(vendors[1].open(false), mentions("knows no GPU"));
  CHECK_THROWS_WITH(vendors[2].open(false), mentions("knows no GPU"));
  CHECK_THROWS_WITH(device::ManagementLibrary({}, {"libabsent.so.1"}), mentions("libabsent.so.1 cannot be loaded"));
}

TEST_CASE("the network cards that count are the fastest whose links are up") {
  const auto root = std::filesystem::temp_directory_path() / ("tributary-cards-" + std::to_string(getpid()));
  const auto put = [&](const std::string& file, const char* text) {
    std::filesystem::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text << '\n';
  };
  const auto cards = [&] {
    std::string text;
    for (const auto& card : device::fastest_network_cards(root))
      text += card.name + "=" + std::to_string(std::lround(8 * card.gb_s)) + " ";
    return text;
  };
  CHECK(cards().empty());
  put("net/lo/carrier", "1");
  put("net/veth0/carrier", "1"), put("net/veth0/speed", "10000");
  CHECK(cards() == "veth0=10 ");
  put("net/eno1/carrier", "1"), put("net/eno1/speed", "1000"), put("net/eno1/device", "");
  CHECK(cards() == "eno1=1 ");
  for (const std::string card : {"mlx5_0", "mlx5_1", "mlx5_2"}) {
    put("infiniband/" + card + "/ports/1/state", card == "mlx5_1" ? "1: DOWN" : "4: ACTIVE");
    put("infiniband/" + card + "/ports/1/rate", "400 Gb/sec (4X NDR)");
  }
  CHECK(cards() == "mlx5_0=400 mlx5_2=400 ");
  std::filesystem::remove_all(root);
}
