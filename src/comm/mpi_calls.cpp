#include <tributary/comm/mpi_calls.hpp>

#include <algorithm>
#include <array>

#include <tributary/device/activity.hpp>

namespace tributary::comm::mpi {
namespace {

template <class T, Reduction How>
void combine(void* in, void* in_out, int* count, MPI_Datatype*) {
  using Wide = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
  const auto* from = static_cast<const T*>(in);
  auto* to = static_cast<T*>(in_out);
  for (int i = 0; i < *count; ++i) {
    const Wide a = from[i], b = to[i];
    to[i] = T(How == Reduction::sum    ? a + b
              : How == Reduction::prod ? a * b
              : How == Reduction::min  ? std::min(a, b)
                                       : std::max(a, b));
  }
}

/// A user-defined operation, which lives until MPI_Finalize.
template <class T>
MPI_Op own_operation(Reduction reduction) {
  static const auto operations = [] {
    const std::array functions{combine<T, Reduction::sum>, combine<T, Reduction::prod>, combine<T, Reduction::min>,
                               combine<T, Reduction::max>};
    std::array<MPI_Op, functions.size()> made{};
    for (std::size_t i = 0; i < made.size(); ++i) check_mpi(MPI_Op_create(functions[i], 1, &made[i]), "MPI_Op_create");
    return made;
  }();
  return operations[static_cast<int>(reduction)];
}

MPI_Op operation_for(Type type, Reduction reduction) {
  if (reduction == Reduction::avg) reduction = Reduction::sum;
  // MPI has no 16-bit floats.
  if (type == Type::f16) return own_operation<Half>(reduction);
  if (type == Type::bf16) return own_operation<BFloat16>(reduction);
  if ((reduction == Reduction::min || reduction == Reduction::max) && misorders_unsigned()) {
    if (type == Type::u8) return own_operation<std::uint8_t>(reduction);
    if (type == Type::u32) return own_operation<std::uint32_t>(reduction);
    if (type == Type::u64) return own_operation<std::uint64_t>(reduction);
  }
  return std::array{MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX}[static_cast<int>(reduction)];
}

MPI_Datatype datatype_for(Type type) {
  return std::array{MPI_FLOAT,   MPI_DOUBLE,  MPI_UINT16_T, MPI_UINT16_T, MPI_INT8_T,
                    MPI_UINT8_T, MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T,  MPI_UINT64_T}[static_cast<int>(type)];
}

}  // namespace

bool misorders_unsigned() {
  static const bool is_wrong = [] {
    std::uint32_t large = 0xffffffff, greater = 1;
    check_mpi(MPI_Reduce_local(&large, &greater, 1, MPI_UINT32_T, MPI_MAX), "MPI_Reduce_local");
    return greater != large;
  }();
  return is_wrong;
}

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
