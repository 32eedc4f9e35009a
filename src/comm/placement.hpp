#pragma once

#include <string>
#include <vector>

#include <tributary/comm/world.hpp>
#include <tributary/device/buffer.hpp>
#include <tributary/device/runtime.hpp>
#include <tributary/study/results.hpp>

namespace tributary::comm {

/// Collective, before Kokkos starts: a device by local rank, and a share of the cores that ranks have in common.
device::Runtime::Defaults choose_resources(const World& world);

/// Where the ranks run, and what they share.
class Placement {
 public:
  /// Collective.
  explicit Placement(const World& world);

  const std::vector<study::RankInfo>& ranks() const { return ranks_; }

  /// Whether any two ranks have one device. On a host back end a rank's device is its cores.
  bool is_shared() const { return is_shared_; }
  bool is_one_node() const { return world_.local_size() == world_.size(); }

  /// What silently ruins a measurement here, each with its remedy.
  const std::vector<std::string>& warnings() const { return warnings_; }

  /// Collective. Throws NoRoom on every rank unless all have room for their `need`, beside those they share with.
  void require_room(Footprint need) const;

  /// This rank's part of the free memory of its device.
  double free_share() const;

 private:
  bool shares_host(int other) const { return ranks_[other].host == ranks_[world_.rank()].host; }
  bool shares_memory(int other) const { return shares_host(other) && ranks_[other].uuid == ranks_[world_.rank()].uuid; }

  const World& world_;
  std::vector<study::RankInfo> ranks_;
  std::vector<std::string> warnings_;
  bool is_shared_ = false;
};

}  // namespace tributary::comm
