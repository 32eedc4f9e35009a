#include <miniapp/launch/placement.hpp>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include <miniapp/launch/launcher.hpp>
#include <miniapp/launch/records.hpp>
#include <tributary/comm/transport_table.hpp>
#include <tributary/device/driver.hpp>
#include <tributary/device/host_machine.hpp>
#include <tributary/support/format.hpp>

namespace tributary::comm {
namespace {

/// The average number of threads, over all ranks of `neighbours`, that run on each of this rank's `cpus`. Each rank's
/// `threads` are assumed to spread evenly over its CPUs.
double load_on(const World& neighbours, const std::vector<int>& cpus, int threads) {
  std::vector<double> load(static_cast<std::size_t>(neighbours.max(cpus.back())) + 1);
  for (const int cpu : cpus) load[cpu] = static_cast<double>(threads) / static_cast<double>(cpus.size());
  neighbours.sum(load);
  double sum = 0;
  for (const int cpu : cpus) sum += load[cpu];
  return sum / static_cast<double>(cpus.size());
}

/// The ranks that run under the same operating-system kernel, and so compete for the same cores. MPI may see them as
/// several nodes if they are in containers.
World ranks_on_same_os_kernel(const World& world) {
  const std::uint64_t hash = std::hash<std::string>()(device::kernel_identity());
  return world.split(static_cast<int>(hash >> 33)).split(static_cast<int>(hash & 0x7fffffff));
}

/// Whether the launcher's local ranks on this node are 0, 1, 2, ... without repeats. If so, the device that was chosen
/// before MPI started can be kept.
bool has_valid_local_ranks(const World& node) {
  std::vector<double> taken(node.size());
  if (const int own = launcher_local_rank().value_or(0); own < node.size()) taken[own] = 1;
  node.sum(taken);
  return std::count(taken.begin(), taken.end(), 1) == node.size();
}

std::string out_of_memory_message(const std::string& kind, const std::string& where, double need, double available,
                                  int ranks) {
  using study::Unit;
  return formatted("needs {} of {} memory{}, but {} has {} free; use a smaller size or more {}",
                   with_unit(need, Unit::bytes), kind, ranks > 1 ? formatted(" for {} ranks", ranks) : "", where,
                   with_unit(available, Unit::bytes), kind == "host" ? "nodes" : "GPUs");
}

}  // namespace

device::Runtime::Defaults choose_resources(const World& world) {
  const bool is_bound = std::getenv("OMP_PROC_BIND") != nullptr || std::getenv("OMP_PLACES") != nullptr;
  // If threads are bound, OpenMP has already narrowed the affinity mask to its first place, so the mask does not show
  // the rank's share of the cores.
  const World node(world.node_handle());
  const double ranks_per_cpu = load_on(node, device::thread_cpus(), 1);
  const bool keeps_early_device = has_valid_local_ranks(node);
  return {.device = (keeps_early_device ? launcher_local_rank().value_or(0) : world.local_rank()) %
                    std::max(device::visible_devices(), 1),
          .threads = is_bound ? 0 : std::max(1, static_cast<int>(1 / ranks_per_cpu + 1e-6)),
          .quiet = !world.is_root() || !is_bound};
}

std::optional<std::string> progress_thread_warning(const std::string& library, double cpus_per_rank) {
  if (library.empty() || cpus_per_rank > 2 - 1e-6) return std::nullopt;
  return formatted(
      "a rank has fewer than 2 CPUs, so it takes turns with {}'s progress thread, which slows that transport; give "
      "each rank 4 (sbatch -c 4, or mpirun --bind-to none)",
      library);
}

Placement::Placement(const World& world) : world_(world), node_(world.node_handle()) {
  const auto& device = device::properties();
  ranks_ = gather_records<study::RankInfo>(world, {.rank = world.rank(),
                                                   .host = device::host_name(),
                                                   .device = device.name,
                                                   .uuid = device.uuid,
                                                   .cpus = device::cpu_ranges(device::host_cpus()),
                                                   .driver = device::driver_version(),
                                                   .memory_bytes = device::total_bytes()});
  rank_devices_ = all_gather_records<RankDevice>(node_, {device.uuid, device.card, device.has_own_memory});
  const auto sharing = sharing_among(rank_devices_);
  const auto devices = static_cast<Index>(world.sum(node_.is_root() ? sharing.devices : 0));
  is_partitioned_ = world.any(sharing.is_partitioned);
  const bool on_host = device::build().runs_on_host;
  const World same_kernel = ranks_on_same_os_kernel(world);
  const double load = world.max(load_on(same_kernel, device::host_cpus(), device::host_threads()));
  const double cpus_per_rank = 1 / world.max(load_on(same_kernel, device::host_cpus(), 1));
  const bool shares_cores = load > 1 + 1e-6;
  const bool shares_gpus = !on_host && devices < world.size();
  is_shared_ = on_host ? shares_cores : shares_gpus;

  if (shares_gpus) {
    warnings_.push_back(
        formatted("{} ranks share {}, so results are right but times say little; start one rank per GPU", world.size(),
                  counted(devices, "GPU")));
  }
  if (shares_cores) {
    warnings_.push_back(formatted(
        "ranks share cores ({:.3g} threads to a core), so results are right but times say little; start fewer ranks or "
        "threads, or give each rank its own cores (mpirun --bind-to core, srun -c)",
        load));
  }
  std::string library;
  for (const auto& transport : transport_table()) {
    if (library.empty() && transport.is_built && transport.has_progress_thread) library = transport.library;
  }
  if (const auto warning = progress_thread_warning(library, cpus_per_rank);
      warning && world.size() > 1 && !shares_cores) {
    warnings_.push_back(*warning);
  }
  if (world.any(!on_host && !shares_gpus && !is_partitioned_ && world.local_size() > 1 &&
                device::visible_devices() == 1)) {
    warnings_.emplace_back(
        device::build().backend == "SYCL"
            ? "per-task binding hides the node's other GPUs from each rank, so oneCCL cannot see the links between "
              "them; for --comm ccl, leave ZE_AFFINITY_MASK unset and set ZE_FLAT_DEVICE_HIERARCHY=FLAT"
            : "per-task binding hides the node's other GPUs from each rank; on NVIDIA that breaks peer copies in MPI "
              "and NCCL, so use --gpus-per-node with --gpu-bind=none, unless the site's own recipe binds per task");
  }
  chose_device_late_ = world.any(!has_valid_local_ranks(node_) && device::visible_devices() > 1 &&
                                 std::getenv("KOKKOS_DEVICE_ID") == nullptr);
  if (chose_device_late_) {
    warnings_.emplace_back(
        "the launcher does not number a node's ranks, so MPI started before each had its GPU, and by default is not "
        "given device memory; set KOKKOS_DEVICE_ID for each rank");
  }
}

MemoryDemand Placement::demand(Footprint need) const {
  return demand_on(rank_devices_, all_gather_records(node_, need), node_.rank());
}

Footprint Placement::free_bytes() {
  return {device::free_bytes(), device::host_free_bytes()};
}

bool Placement::fits(Footprint need, Footprint available) const {
  const auto total = demand(need).bytes;
  return !world_.any(total.device > available.device || total.host > available.host);
}

void Placement::require_room(Footprint need) const {
  const auto total = demand(need);
  world_.propagate_errors([&] {
    const auto available = free_bytes();
    if (total.bytes.device > available.device) {
      throw OutOfMemory(out_of_memory_message("device",
                                              formatted("the {} of rank {}", device::properties().name, world_.rank()),
                                              total.bytes.device, available.device, total.ranks_on_device));
    }
    if (total.bytes.host > available.host) {
      throw OutOfMemory(
          out_of_memory_message("host", device::host_name(), total.bytes.host, available.host, node_.size()));
    }
  });
}

double Placement::free_share() const {
  // How much of each memory is used when every rank allocates one byte on its device.
  const auto unit = demand_on(rank_devices_, std::vector(rank_devices_.size(), Footprint{1, 0}), node_.rank()).bytes;
  const auto available = free_bytes();
  return std::min(unit.device > 0 ? available.device / unit.device : INFINITY,
                  unit.host > 0 ? available.host / unit.host : INFINITY);
}

}  // namespace tributary::comm
