#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace tributary::device {

struct Properties {
  std::string name;
  std::string uuid;         ///< empty for the host's CPU
  int multiprocessors = 1;  ///< on the host, its threads
  int lanes = 1;            ///< the longest Kokkos vector length that is sure to run in step
  std::size_t cache_bytes = 0;
  std::size_t scratch_bytes = 1 << 16;  ///< the fast scratch memory of one multiprocessor
  int registers = 1 << 16;              ///< of 32 bits, in one multiprocessor
  std::string card = {};                ///< the bus address, where one card may hold several devices, as under MIG
  bool has_own_memory = false;          ///< not so on a CPU, or an APU such as the MI300A
  int index = 0;                        ///< among the visible devices, on CUDA and HIP
  bool is_sycl_cpu = false;             ///< a CPU that serves as a SYCL device
};

/// What this build of Kokkos is.
struct Build {
  std::string version, backend;
  bool runs_on_host = true;
  bool allocates_asynchronously = false;
};

const Build& build();

/// The device that Kokkos runs on.
const Properties& properties();

/// Free memory on that device.
double free_bytes();

/// Devices that this process can see; 0 on a host back end. It may be asked before Kokkos starts.
int visible_devices();

/// Before Kokkos starts, makes current the device that `Runtime` would take from these `flags` and `local_rank`.
/// What is wrong with either is left for `Runtime` to report.
void choose_early(const std::vector<std::string>& flags, std::optional<int> local_rank);

/// The threads of the default host execution space.
int host_threads();

/// The CPUs on which those threads may run.
const std::vector<int>& host_cpus();

bool is_profiled();
void push_region(const char* label);
void pop_region();

/// Starts Kokkos, and ends it.
class Runtime {
 public:
  struct Defaults {
    int device = 0;
    int threads = 0;  ///< 0 leaves the number to Kokkos
    bool quiet = false;
  };

  /// The user's `flags`, and Kokkos's environment variables, win over `defaults`. A bad flag is an InputError.
  Runtime(const std::vector<std::string>& flags, const Defaults& defaults);
  Runtime(const Runtime&) = delete;
  ~Runtime();
};

}  // namespace tributary::device
