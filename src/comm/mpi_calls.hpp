#pragma once

#include <tributary/comm/communicator.hpp>

/// Blocking MPI calls of any length, on memory that MPI can read and that is ready.
namespace tributary::comm::mpi {

/// Whether this MPI compares unsigned integers as signed, as MPICH 4.0 does. `all_reduce` then brings its own min and
/// max.
bool misorders_unsigned();

/// Leaves the sum for Reduction::avg, which `finish_average` completes. `to` may be `from`.
void all_reduce(const World& world, const void* from, void* to, Index count, Type type, Reduction reduction);

void broadcast(const World& world, void* data, Index bytes);
void exchange(const World& world, std::span<const Message> sends, std::span<const Message> receives);

/// Queues the division of sums in device memory by `ranks`.
void finish_average(const Stream& stream, void* sums, Index count, Type type, int ranks);

}  // namespace tributary::comm::mpi
