#include <cstdlib>

#include <tributary/comm/awareness.hpp>
#include <tributary/comm/launcher.hpp>
#include <tributary/comm/neighbours.hpp>

#include "catch.hpp"

using namespace tributary;

TEST_CASE("an MPI's yes is believed only where its own manual says that it holds") {
  const auto judged = [](const char* library, const char* backend, std::optional<bool> answer = true) {
    return comm::detect_awareness(library, backend, [=](const char*) { return answer; });
  };
  CHECK(judged("Open MPI v5.0.8", "Cuda").is_aware);
  CHECK(judged("Open MPI v6.0.0", "HIP").is_aware);
  CHECK(judged("MPICH Version: 4.3.0", "HIP").is_aware);
  CHECK_FALSE(judged("Open MPI v5.0.8", "Cuda", false).is_aware);
  CHECK_FALSE(judged("MPICH Version: 3.4", "Cuda", std::nullopt).is_aware);
  CHECK_FALSE(judged("Open MPI v4.1.6", "Cuda").is_aware);
  CHECK_THAT(judged("Open MPI v4.1.6", "Cuda").reason, mentions("--gpu-aware-mpi yes"));
  CHECK_FALSE(judged("Open MPI v5.0.8", "HIP").is_aware);
  CHECK_THAT(judged("Open MPI v5.0.8", "HIP").reason, mentions("ROCm"));
}

TEST_CASE("mpirun's local rank overrules the one that it inherits from Slurm") {
  unsetenv("OMPI_COMM_WORLD_LOCAL_RANK");
  unsetenv("MPI_LOCALRANKID");
  setenv("SLURM_LOCALID", "2", 1);
  CHECK(comm::launcher_local_rank() == 2);
  setenv("OMPI_COMM_WORLD_LOCAL_RANK", "3", 1);
  CHECK(comm::launcher_local_rank() == 3);
  unsetenv("OMPI_COMM_WORLD_LOCAL_RANK");
  unsetenv("SLURM_LOCALID");
  CHECK_FALSE(comm::launcher_local_rank());
}

TEST_CASE("MIG instances are devices of their own, on one card") {
  const auto sharing = [](const std::vector<comm::Seat>& seats) {
    return std::pair(comm::sharing_among(seats).devices, comm::sharing_among(seats).is_partitioned);
  };
  CHECK(sharing({{"a", "bus 1"}, {"b", "bus 1"}}) == std::pair(2, true));
  CHECK(sharing({{"a", "bus 1"}, {"a", "bus 1"}}) == std::pair(1, false));
  CHECK(sharing({{"a", "bus 1"}, {"b", "bus 2"}}) == std::pair(2, false));
  CHECK(sharing({{"a", ""}, {"b", ""}}) == std::pair(2, false));
}

TEST_CASE("an APU's device and host draw on one memory") {
  const auto demand = [](const char* other, bool has_own_memory) {
    const auto all = comm::demand_on({{"a", "", has_own_memory}, {other, "", has_own_memory}}, {{100, 1}, {200, 2}}, 0);
    return std::pair(all.bytes.device, all.bytes.host);
  };
  CHECK(demand("b", true) == std::pair(100.0, 3.0));
  CHECK(demand("a", true) == std::pair(300.0, 3.0));
  CHECK(demand("b", false) == std::pair(100.0, 303.0));
}
