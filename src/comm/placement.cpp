#include <tributary/comm/placement.hpp>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

#include <tributary/comm/records.hpp>
#include <tributary/device/activity.hpp>
#include <tributary/device/host_machine.hpp>
#include <tributary/io/format.hpp>

namespace tributary::comm {
namespace {

/// How many threads of this node's ranks have a claim on each of `cpus`, on average. A rank's `threads` spread evenly.
double load_on(const World& world, const std::vector<int>& cpus, int threads) {
  std::vector<double> load(static_cast<std::size_t>(world.max(cpus.back())) + 1);
  for (const int cpu : cpus) load[cpu] = static_cast<double>(threads) / static_cast<double>(cpus.size());
  const device::Waiting waiting("MPI_Allreduce");
  check_mpi(
      MPI_Allreduce(MPI_IN_PLACE, load.data(), static_cast<int>(load.size()), MPI_DOUBLE, MPI_SUM, world.node_handle()),
      "MPI_Allreduce");
  double sum = 0;
  for (const int cpu : cpus) sum += load[cpu];
  return sum / static_cast<double>(cpus.size());
}

std::string shortfall(const std::string& kind, const std::string& where, double need, double available, int ranks) {
  using study::Unit;
  return formatted("needs {} of {} memory{}, but {} has {} free; use a smaller size or more {}",
                   with_unit(need, Unit::bytes), kind, ranks > 1 ? formatted(" for {} ranks", ranks) : "", where,
                   with_unit(available, Unit::bytes), kind == "host" ? "nodes" : "GPUs");
}

}  // namespace

device::Runtime::Defaults choose_resources(const World& world) {
  const bool is_bound = std::getenv("OMP_PROC_BIND") != nullptr || std::getenv("OMP_PLACES") != nullptr;
  // OpenMP has narrowed a bound rank's mask to its first place by now, so the mask says nothing of its share.
  const double ranks_per_cpu = load_on(world, device::thread_cpus(), 1);
  return {.device = world.local_rank() % std::max(device::visible_devices(), 1),
          .threads = is_bound ? 0 : std::max(1, static_cast<int>(1 / ranks_per_cpu + 1e-6)),
          .quiet = !world.is_root() || !is_bound};
}

Placement::Placement(const World& world) : world_(world) {
  const auto& device = device::properties();
  ranks_ = all_gather_records<study::RankInfo>(
      world, {world.rank(), device::host_name(), device.name, device.uuid, device::cpu_ranges(device::host_cpus())});
  std::set<std::pair<std::string, std::string>> devices;
  for (const auto& rank : ranks_) devices.emplace(rank.host, rank.uuid);
  const bool on_host = device::build().runs_on_host;
  const double load = world.max(load_on(world, device::host_cpus(), device::host_threads()));
  const bool shares_cores = load > 1 + 1e-6;
  const bool shares_gpus = !on_host && std::ssize(devices) < world.size();
  is_shared_ = on_host ? shares_cores : shares_gpus;

  if (shares_gpus) {
    warnings_.push_back(
        formatted("{} ranks share {}, so results are right but times say little; start one rank per GPU", world.size(),
                  study::counted(std::ssize(devices), "GPU")));
  }
  if (shares_cores) {
    warnings_.push_back(formatted(
        "ranks share cores ({:.3g} threads to a core), so results are right but times say little; start fewer ranks or "
        "threads, or give each rank its own cores (mpirun --bind-to core, srun -c)",
        load));
  }
  if (world.any(!on_host && !shares_gpus && world.local_size() > 1 && device::visible_devices() == 1)) {
    warnings_.emplace_back(
        "per-task binding hides the node's other GPUs from each rank; on NVIDIA that breaks peer copies in MPI and "
        "NCCL, "
        "so use --gpus-per-node with --gpu-bind=none, unless the site's own recipe binds per task");
  }
}

void Placement::require_room(Footprint need) const {
  const bool on_host = device::properties().uuid.empty();
  if (on_host) need = {0, need.device + need.host};
  std::vector<double> needs(2 * ranks_.size());
  needs[world_.rank()] = need.device;
  needs[ranks_.size() + world_.rank()] = need.host;
  world_.sum(needs);
  world_.together([&] {
    Footprint total;
    int on_device = 0, on_node = 0;
    for (int rank = 0; rank < world_.size(); ++rank) {
      if (shares_memory(rank)) total.device += needs[rank], ++on_device;
      if (shares_host(rank)) total.host += needs[ranks_.size() + rank], ++on_node;
    }
    const auto& own = ranks_[world_.rank()];
    if (const double available = device::free_bytes(); total.device > available) {
      throw NoRoom(shortfall("device", formatted("the {} of rank {}", own.device, own.rank), total.device, available,
                             on_device));
    }
    if (const double available = device::host_free_bytes(); total.host > available) {
      throw NoRoom(shortfall("host", own.host, total.host, available, on_node));
    }
  });
}

double Placement::free_share() const {
  const auto sharers =
      std::count_if(ranks_.begin(), ranks_.end(), [&](auto& other) { return shares_memory(other.rank); });
  return device::free_bytes() / static_cast<double>(sharers);
}

}  // namespace tributary::comm
