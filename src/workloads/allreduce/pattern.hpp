#pragma once

#include <array>
#include <cmath>

#include <tributary/comm/element.hpp>
#include <tributary/device/stream.hpp>

namespace tributary::allreduce {

/// Inputs that differ by rank, index and round. They are whole numbers, so small that every partial result is exact
/// in their type, in whatever order a transport combines them.
struct Pattern {
  comm::Type type;
  comm::Reduction reduction;
  int ranks;
  Random draws;                ///< of one round
  bool divides_first = false;  ///< NCCL scales each term of a floating-point average, which may round
};

/// The magnitude up to which `type` holds every whole number; less for the widest, so that doubles can check them.
inline double largest_exact(comm::Type type) {
  return std::ldexp(1, std::array{24, 48, 11, 8, 7, 8, 31, 32, 48, 48}[static_cast<int>(type)]) - 1;
}

/// Queues the inputs of `rank`.
void fill(const Stream& stream, const Pattern& pattern, int rank, void* data, Index count);

/// Queues the count of elements that are not the reduction over all ranks, into `*wrong` in device memory.
void count_wrong(const Stream& stream, const Pattern& pattern, const void* data, Index count, Index* wrong);

}  // namespace tributary::allreduce
