#pragma once

#include <memory>
#include <string>

#include <tributary/comm/communicator.hpp>
#include <tributary/comm/placement.hpp>

namespace tributary::comm {

/// Which transports this build and launch can use, and why. All ranks hold the same answers.
class Transports {
 public:
  /// Collective. `gpu_aware` is auto, yes or no.
  Transports(const World& world, const Placement& placement, const std::string& gpu_aware, bool nccl_on_shared_gpu);

  bool is_gpu_aware() const { return is_gpu_aware_; }

  /// Why `name` cannot run; empty if it can.
  std::string obstacle(const std::string& name) const;

  /// How `name` works here, or why it does not.
  std::string describe(const std::string& name) const;

  /// The transport that `name`, which may be auto, stands for.
  std::string resolve(const std::string& name) const;

  /// Whether `name` would give right results at a meaningless speed.
  bool is_correctness_only(const std::string& name) const { return name == "nccl" && placement_.is_shared(); }

  /// Throws Skip with the obstacle. NCCL is slow to start, so all its users share one communicator.
  std::shared_ptr<Communicator> open(const std::string& name);

 private:
  const World& world_;
  const Placement& placement_;
  bool nccl_on_shared_gpu_;
  bool is_gpu_aware_ = false;
  std::string awareness_reason_;
  std::shared_ptr<Communicator> nccl_;
};

/// The first line of what the MPI library calls itself.
std::string mpi_library();

}  // namespace tributary::comm
