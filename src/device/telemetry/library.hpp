#pragma once

#include <dlfcn.h>

#include <filesystem>
#include <stdexcept>
#include <vector>

#include <tributary/device/telemetry.hpp>

namespace tributary::device {

/// A management library that was loaded at run time, and stays loaded. Its functions return 0 on success. Which of
/// them exist and work depends on the driver and the device, so a failed call is no error.
class ManagementLibrary {
 public:
  /// Loads the first of the files `names` that there is, or throws std::runtime_error. If `folder` is empty,
  /// the dynamic linker searches for them.
  ManagementLibrary(const std::filesystem::path& folder, const std::vector<const char*>& names) {
    for (const char* name : names) {
      handle_ = dlopen((folder / name).c_str(), RTLD_LAZY);
      if (handle_ != nullptr) return;
    }
    throw std::runtime_error(std::string(names.front()) + " cannot be loaded; put its folder in LD_LIBRARY_PATH");
  }

  /// Returns whether the call succeeded. The arguments must have exactly the types that the function takes.
  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(handle_, name));
    return function != nullptr && function(arguments...) == 0;
  }

  /// Calls a function that returns a `Number` through one more argument, its last.
  template <class Number, class... Arguments>
  double number(const char* name, Arguments... arguments) const {
    Number value{};
    return call(name, arguments..., &value) ? static_cast<double>(value) : not_reported;
  }

 private:
  void* handle_ = nullptr;
};

/// Each of these finds the device, or throws std::runtime_error with the reason. Tests give the `folder` of a mock
/// library, because MPI may already have loaded the real one, through hwloc.
std::unique_ptr<Sensors> open_nvml(const std::string& uuid, const std::filesystem::path& folder = {});
std::unique_ptr<Sensors> open_rocm_smi(const std::string& pci_address, const std::filesystem::path& folder = {});
std::unique_ptr<Sensors> open_level_zero(const std::string& uuid, const std::filesystem::path& folder = {});

}  // namespace tributary::device
