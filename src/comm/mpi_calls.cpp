#include <tributary/comm/mpi_calls.hpp>

#include <algorithm>
#include <array>
#include <functional>

#include <tributary/device/activity.hpp>

namespace tributary::comm::mpi {
namespace {

struct Least {
  float operator()(float a, float b) const { return std::min(a, b); }
};
struct Greatest {
  float operator()(float a, float b) const { return std::max(a, b); }
};

template <class Narrow, class Combine>
void combine(void* in, void* in_out, int* count, MPI_Datatype*) {
  const auto* from = static_cast<const Narrow*>(in);
  auto* to = static_cast<Narrow*>(in_out);
  for (int i = 0; i < *count; ++i) to[i] = Narrow(Combine()(from[i], to[i]));
}

/// MPI has no 16-bit floats. The operations live until MPI_Finalize.
template <class Narrow>
MPI_Op narrow_operation(Reduction reduction) {
  static const auto operations = [] {
    const std::array functions{combine<Narrow, std::plus<float>>, combine<Narrow, std::multiplies<float>>,
                               combine<Narrow, Least>, combine<Narrow, Greatest>};
    std::array<MPI_Op, functions.size()> made{};
    for (std::size_t i = 0; i < made.size(); ++i) check_mpi(MPI_Op_create(functions[i], 1, &made[i]), "MPI_Op_create");
    return made;
  }();
  return operations[static_cast<int>(reduction)];
}

MPI_Op operation_for(Type type, Reduction reduction) {
  if (reduction == Reduction::avg) reduction = Reduction::sum;
  if (type == Type::f16) return narrow_operation<Half>(reduction);
  if (type == Type::bf16) return narrow_operation<BFloat16>(reduction);
  return std::array{MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX}[static_cast<int>(reduction)];
}

MPI_Datatype datatype_for(Type type) {
  return std::array{MPI_FLOAT,   MPI_DOUBLE,  MPI_UINT16_T, MPI_UINT16_T, MPI_INT8_T,
                    MPI_UINT8_T, MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T,  MPI_UINT64_T}[static_cast<int>(type)];
}

}  // namespace

void all_reduce(const World& world, const void* from, void* to, Index count, Type type, Reduction reduction) {
  const device::Waiting waiting("MPI_Allreduce");
  in_pieces(count, max_mpi_count, [&](Index first, Index length) {
    const Index offset = first * size_of(type);
    check_mpi(MPI_Allreduce(from == to ? MPI_IN_PLACE : static_cast<const char*>(from) + offset,
                            static_cast<char*>(to) + offset, static_cast<int>(length), datatype_for(type),
                            operation_for(type, reduction), world.handle()),
              "MPI_Allreduce");
  });
}

void broadcast(const World& world, void* data, Index bytes) {
  const device::Waiting waiting("MPI_Bcast");
  in_pieces(bytes, max_mpi_count, [&](Index first, Index length) {
    check_mpi(MPI_Bcast(static_cast<char*>(data) + first, static_cast<int>(length), MPI_BYTE, 0, world.handle()),
              "MPI_Bcast");
  });
}

void exchange(const World& world, std::span<const Message> sends, std::span<const Message> receives) {
  constexpr int tag = 1;  // apart from World's own messages
  const device::Waiting waiting("MPI_Waitall");
  static std::vector<MPI_Request> requests;  // kept, so that a timed step does not allocate
  requests.clear();
  const auto start = [&](std::span<const Message> messages, auto function, const char* name) {
    for (const auto& message : messages) {
      in_pieces(message.bytes, max_mpi_count, [&](Index first, Index length) {
        check_mpi(function(static_cast<char*>(message.data) + first, static_cast<int>(length), MPI_BYTE, message.peer,
                           tag, world.handle(), &requests.emplace_back()),
                  name);
      });
    }
  };
  start(receives, MPI_Irecv, "MPI_Irecv");
  start(sends, MPI_Isend, "MPI_Isend");
  check_mpi(MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE), "MPI_Waitall");
}

}  // namespace tributary::comm::mpi
