#include <miniapp/run/provenance.hpp>

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <fstream>
#include <set>

#include <tributary/comm/transport_table.hpp>
#include <tributary/linalg/dense.hpp>
#include <tributary/support/format.hpp>

#include "build_facts.hpp"

namespace tributary {
namespace {

/// The environment variables that affect performance. Other variables may hold secrets, and results files are shared,
/// so only those with known prefixes are recorded.
std::map<std::string, std::string> tuning_variables() {
  const std::vector<std::string> kept{"OMP_",
                                      "MPICH_",
                                      "MPIR_CVAR_",
                                      "OMPI_MCA_",
                                      "I_MPI_",
                                      "MV2_",
                                      "MVP_",
                                      "UCX_",
                                      "UCC_",
                                      "HCOLL_",
                                      "PSM2_",
                                      "PSM3_",
                                      "SHARP_COLL_",
                                      "OFI_NCCL_",
                                      "FI_",
                                      "HSA_",
                                      "CUBLAS_",
                                      "CUBLASLT_",
                                      "CUSOLVER_",
                                      "ROCBLAS_",
                                      "ROCSOLVER_",
                                      "HIPBLASLT_",
                                      "SYCL_",
                                      "UR_L0_",
                                      "ZE_",
                                      "ZES_",
                                      "ONEAPI_DEVICE_",
                                      "KOKKOS_",
                                      "OPENBLAS_",
                                      "MKL_",
                                      "CUDA_VISIBLE_DEVICES",
                                      "CUDA_LAUNCH_BLOCKING",
                                      "CUDA_DEVICE_",
                                      "CUDA_MODULE_LOADING",
                                      "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
                                      "NVIDIA_TF32_OVERRIDE",
                                      "HIP_VISIBLE_DEVICES",
                                      "HIP_LAUNCH_BLOCKING",
                                      "HIP_FORCE_DEV_KERNARG",
                                      "AMD_SERIALIZE_",
                                      "GPU_MAX_HW_QUEUES",
                                      "ROCR_VISIBLE_DEVICES",
                                      "SLURM_JOB_ID",
                                      "SLURM_JOB_NUM_NODES",
                                      "SLURM_CLUSTER_NAME",
                                      "PBS_JOBID"};
  // Open MPI passes its launcher's addresses and keys in the same form as its settings.
  constexpr std::array dropped{"_orte_", "_ess", "_prte", "_pmix",  "initial_wdir",
                               "_key",   "KEY",  "TOKEN", "SECRET", "PASSW"};
  std::map<std::string, std::string> variables;
  const auto record = [&](const std::string& pair, const std::vector<std::string>& prefixes) {
    const std::string name = pair.substr(0, pair.find('='));
    if (std::any_of(prefixes.begin(), prefixes.end(), [&](const auto& prefix) { return name.starts_with(prefix); }) &&
        std::none_of(dropped.begin(), dropped.end(), [&](auto part) { return name.find(part) != std::string::npos; })) {
      variables[name] = pair.substr(std::min(name.size() + 1, pair.size()));
    }
  };
  // This file has the environment as the process started. MPI_Init adds variables that depend on the job's size, such
  // as PSM2_DEVICES, which would make the runs of a scaling study look differently tuned.
  std::ifstream at_start("/proc/self/environ");
  for (std::string pair; std::getline(at_start, pair, '\0');) record(pair, kept);
  // Tributary itself sets some of the transports' variables.
  for (const auto& transport : comm::transport_table()) {
    for (char** entry = environ; *entry != nullptr; ++entry) record(*entry, transport.variable_prefixes);
  }
  return variables;
}

/// Joins `words` into a command line, quoted so that it can be pasted into a shell.
std::string shell_line(const std::vector<std::string>& words) {
  std::string line;
  for (const auto& word : words) {
    const bool is_plain = !word.empty() && word.find_first_of(" \t\n'\"\\$`*?;&|<>()[]{}#~!") == std::string::npos;
    line += line.empty() ? "" : " ";
    line += is_plain ? "" : "'";
    for (const char letter : word) line += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    line += is_plain ? "" : "'";
  }
  return line;
}

std::string utc_now() {
  const auto now = std::time(nullptr);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", std::gmtime(&now));
  return text.data();
}

/// Whether OpenBLAS has failed to recognise this CPU. On a CPU that is newer than the library, it falls back on its
/// oldest kernels.
bool has_outdated_openblas() {
#ifdef __x86_64__
  const auto core = reinterpret_cast<const char* (*)()>(dlsym(RTLD_DEFAULT, "openblas_get_corename"));
  return core != nullptr && std::string_view(core()) == "Prescott" && __builtin_cpu_supports("avx2");
#else
  return false;
#endif
}

std::vector<std::string> build_warnings(bool is_gpu_aware) {
  std::vector<std::string> warnings;
  if (!build::is_optimised) {
    warnings.emplace_back("this is a debug build, so its times say nothing; configure with -DCMAKE_BUILD_TYPE=Release");
  }
  if (device::build().allocates_asynchronously && is_gpu_aware) {
    warnings.emplace_back(
        "this Kokkos allocates with cudaMallocAsync, which breaks GPU-aware MPI; rebuild it with "
        "-DKokkos_ENABLE_IMPL_CUDA_MALLOC_ASYNC=OFF, or drop --gpu-aware-mpi yes");
  }
  if (device::build().runs_on_host && (access("/dev/nvidiactl", F_OK) == 0 || access("/dev/kfd", F_OK) == 0)) {
    warnings.emplace_back(
        "this machine has a GPU, but this Kokkos has no back end for it, so everything runs on the CPU; "
        "see docs/building.md");
  }
  if (device::build().runs_on_host && has_outdated_openblas()) {
    warnings.emplace_back(
        "OpenBLAS runs its SSE3 kernels on this CPU, so the vendor path is several times too slow; use a newer "
        "OpenBLAS, or set OPENBLAS_CORETYPE to Haswell (for AVX2) or SkylakeX (for AVX-512)");
  }
  if (device::is_profiled()) {
    warnings.emplace_back("a Kokkos tool is loaded; unless it opts out of global fences, they erase all overlap");
  }
  return warnings;
}

std::string line(const std::string& label, const std::string& text) {
  return formatted("{:<12}{}\n", label, text);
}

}  // namespace

std::string version() {
  return build::version;
}

study::Provenance describe_build(const std::vector<std::string>& command) {
  return {.version = build::version,
          .commit = build::commit,
          .command = shell_line(command),
          .started = utc_now(),
          .compiler = build::compiler,
          .kokkos_version = device::build().version,
          .backend = device::build().backend,
          .mpi_library = comm::mpi_library(),
          .transport_versions = comm::transport_versions(),
          .ranks = {},
          .environment = tuning_variables(),
          .warnings = {}};
}

study::Provenance describe_launch(const std::vector<std::string>& command, const comm::Placement& placement,
                                  const comm::Transports& transports) {
  auto provenance = describe_build(command);
  provenance.gpu_aware = transports.is_gpu_aware();
  provenance.shared_device = placement.is_shared();
  provenance.ranks = placement.ranks();
  provenance.warnings = placement.warnings();
  for (auto& warning : build_warnings(transports.is_gpu_aware())) provenance.warnings.push_back(std::move(warning));
  return provenance;
}

std::string hardware_summary(const study::Provenance& provenance, const comm::Transports& transports,
                             bool is_detailed) {
  std::set<std::string> hosts, devices;
  for (const auto& rank : provenance.ranks) hosts.insert(rank.host), devices.insert(rank.device);
  auto text = formatted("Tributary {} ({}), Kokkos {} {}, {}\n", provenance.version, provenance.commit,
                        provenance.kokkos_version, provenance.backend, provenance.mpi_library);
  if (is_detailed) text += line("Build", formatted("{}, {}", provenance.compiler, build::type));
  text += line("Hardware",
               formatted("{} on {}: {}{}; {} a rank", counted(std::ssize(provenance.ranks), "rank"),
                         counted(std::ssize(hosts), "node"), joined(devices, ", "),
                         provenance.shared_device ? " (shared)" : "", counted(device::host_threads(), "host thread")));
  for (const auto& rank : is_detailed ? provenance.ranks : std::vector<study::RankInfo>{}) {
    text +=
        line("", formatted("rank {}: {}, {}{}{}, {}{}{}, CPUs {}", rank.rank, rank.host, rank.device,
                           rank.uuid.empty() ? "" : " ", rank.uuid, with_unit(rank.memory_bytes, study::Unit::bytes),
                           rank.driver.empty() ? "" : ", driver ", rank.driver, rank.cpus));
  }
  const auto libraries = [](linalg::Path path) { return obstacle_to(path).empty() ? libraries_of(path) : "not built"; };
  text +=
      line("--linalg",
           formatted("vendor: {}; portable: {}{}", libraries(linalg::Path::vendor), libraries(linalg::Path::portable),
                     obstacle_to(linalg::Path::kokkos_kernels).empty() ? "" : "; kokkos-kernels: not built"));
  text += line("Transports", "auto: " + transports.resolve("auto"));
  for (const auto& name : comm::transport_names(&comm::TransportInfo::is_listed))
    text += line("", formatted("{}: {}", name, transports.describe(name)));
  return text;
}

std::string limits_summary(const study::Parameters& limits) {
  const auto flops = [&](const std::string& key) {
    return study::rate(limits.number(key).value_or(0) * 1e9, "flop/s");
  };
  const auto both = [&](const std::string& kind) {
    return formatted("{} {} in f64 and {} in f32", kind, flops(kind + "_f64_gflop_s"), flops(kind + "_f32_gflop_s"));
  };
  const auto link = limits.number("link_gb_s");
  // If the vendor's product is missing or broken, its limit is a copy of the multiply-add peak, and is not shown.
  const bool has_vendor = limits.at("gemm_f64_gflop_s") != limits.at("fma_f64_gflop_s");
  std::vector<std::string> narrow;
  for (const char* type : {"tf32", "bf16", "f16", "f8"}) {
    const auto key = formatted("gemm_{}_gflop_s", type);
    if (limits.number(key)) narrow.push_back(formatted("{} in {}", flops(key), type));
  }
  return line("Limits", formatted("measured peaks of one rank: memory read {}{}",
                                  study::rate(limits.number("read_gb_s").value_or(0), "GB/s"),
                                  link ? ", host link " + study::rate(*link, "GB/s") : "")) +
         line("", both("fma") + (has_vendor ? "; the vendor's " + both("gemm") : "")) +
         (narrow.empty() ? "" : line("", "on matrix units: " + joined(narrow, ", ")));
}

std::string warnings_summary(const study::Provenance& provenance) {
  std::string text;
  for (const auto& warning : provenance.warnings) text += line("Warning", warning);
  return text;
}

}  // namespace tributary
