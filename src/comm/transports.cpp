#include <tributary/comm/transports.hpp>

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include <tributary/io/format.hpp>

namespace tributary::comm {
namespace {

// Small enough for a chunk and MPI's temporaries to stay in cache, large enough to hide each call's latency.
constexpr Index chunk_bytes = 1 << 20;

struct Awareness {
  bool is_aware;
  std::string reason;
};

bool is_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && std::atoi(value) > 0;
}

bool has_cray_gtl() {
  return dl_iterate_phdr(
             [](dl_phdr_info* library, std::size_t, void*) {
               return std::string_view(library->dlpi_name).find("libmpi_gtl") != std::string_view::npos ? 1 : 0;
             },
             nullptr) != 0;
}

/// Asks the library that is really loaded, not the headers of the build. Unsure is no: a wrong yes is a segfault.
Awareness detect_awareness() {
  const auto library = mpi_library();
  if (library.find("CRAY") != std::string::npos) {
    if (!is_on("MPICH_GPU_SUPPORT_ENABLED")) return {false, "MPICH_GPU_SUPPORT_ENABLED is not 1"};
    if (!has_cray_gtl()) return {false, "Cray's GTL library is not linked"};
    return {true, "MPICH_GPU_SUPPORT_ENABLED is 1 and the GTL library is linked"};
  }
  const auto& backend = device::build().backend;
  if (library.find("Intel") != std::string::npos) {
    const bool offloads = is_on("I_MPI_OFFLOAD") && backend != "HIP";
    return {offloads, offloads ? "I_MPI_OFFLOAD is set" : "I_MPI_OFFLOAD is not set for this device"};
  }
  const auto queries = backend == "Cuda"  ? std::vector{"MPIX_Query_cuda_support"}
                       : backend == "HIP" ? std::vector{"MPIX_Query_rocm_support", "MPIX_Query_hip_support"}
                                          : std::vector{"MPIX_Query_ze_support"};
  for (const char* name : queries) {
    if (void* query = dlsym(RTLD_DEFAULT, name)) {
      const bool is_aware = reinterpret_cast<int (*)()>(query)() == 1;
      return {is_aware, formatted("{} says {}", name, is_aware ? "yes" : "no")};
    }
  }
  return {false, formatted("the library has no {}", queries.front())};
}

}  // namespace

std::string mpi_library() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  check_mpi(MPI_Get_library_version(text.data(), &length), "MPI_Get_library_version");
  std::string line(text.data());
  line.resize(std::min({line.size(), line.find('\n'), line.find(", package")}));
  std::replace(line.begin(), line.end(), '\t', ' ');
  line.erase(std::unique(line.begin(), line.end(), [](char a, char b) { return a == ' ' && b == ' '; }), line.end());
  return line;
}

Transports::Transports(const World& world, const Placement& placement, const std::string& gpu_aware,
                       bool nccl_on_shared_gpu)
    : world_(world), placement_(placement), nccl_on_shared_gpu_(nccl_on_shared_gpu) {
  if (device::build().runs_on_host) return;
  const auto own =
      gpu_aware == "auto" ? detect_awareness() : Awareness{gpu_aware == "yes", "--gpu-aware-mpi " + gpu_aware};
  const auto doubter = static_cast<int>(world.min(own.is_aware ? world.size() : world.rank()));
  is_gpu_aware_ = doubter == world.size();
  awareness_reason_ = world.broadcast(own.reason, doubter % world.size());
  if (placement.is_shared() && obstacle("nccl").empty()) {
    // NCCL refuses two ranks on one GPU unless it takes them for different hosts.
    setenv("NCCL_HOSTID", formatted("tributary-rank-{}", world.rank()).c_str(), 1);
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    setenv("NCCL_NET", "Socket", 1);
  }
}

std::string Transports::obstacle(const std::string& name) const {
  if (name != "nccl") return "";
  if (nccl_version().empty()) return "this build has no NCCL";
  if (!placement_.is_shared()) return "";
  if (!nccl_on_shared_gpu_)
    return "ranks share a GPU, which NCCL refuses; --nccl-shared-gpu runs it for correctness only";
  return placement_.is_one_node() ? "" : "--nccl-shared-gpu works on one node only";
}

std::string Transports::describe(const std::string& name) const {
  if (const auto why = obstacle(name); !why.empty()) return "not available: " + why;
  if (name == "nccl") {
    return "version " + nccl_version() +
           (is_correctness_only(name) ? ", over loopback sockets on a shared GPU: correctness only" : "");
  }
  if (name == "mpi-staged") return formatted("{} KiB chunks through pinned memory", chunk_bytes >> 10);
  if (device::build().runs_on_host) return "on host memory";
  return formatted("{} ({})", is_gpu_aware_ ? "GPU-aware, on device pointers" : "not GPU-aware, around whole copies",
                   awareness_reason_);
}

std::string Transports::resolve(const std::string& name) const {
  if (name != "auto") return name;
  if (obstacle("nccl").empty() && !placement_.is_shared()) return "nccl";
  return device::build().runs_on_host || is_gpu_aware_ ? "mpi" : "mpi-staged";
}

std::shared_ptr<Communicator> Transports::open(const std::string& name) {
  if (const auto why = obstacle(name); !why.empty()) throw Skip(why);
  if (name == "nccl") {
    if (!nccl_) nccl_ = make_nccl(world_);
    return nccl_;
  }
  if (name == "mpi-staged") return make_staged_mpi(world_, chunk_bytes);
  return device::build().runs_on_host || is_gpu_aware_ ? make_direct_mpi(world_) : make_staged_mpi(world_);
}

}  // namespace tributary::comm
