#include <array>
#include <cstring>
#include <limits>

#include <tributary/comm/communicator.hpp>
#include <tributary/comm/job.hpp>
#include <tributary/device/gpu/native.hpp>

#ifdef TRIBUTARY_NCCL_IS_RCCL
#include <rccl/rccl.h>
#else
#include <nccl.h>
#endif

namespace tributary::comm {
namespace {

std::string describe(ncclResult_t status, const char* call) {
  return std::string(call) + ": " + ncclGetErrorString(status) + " (NCCL_DEBUG=WARN says more)";
}

void check(ncclResult_t status, const char* call) {
  if (status != ncclSuccess) throw std::runtime_error(describe(status, call));
}

class Nccl final : public Communicator {
 public:
  using Communicator::Communicator;

  ~Nccl() override {
    if (handle_ == nullptr) return;
    watch_errors({});
    const device::Waiting waiting("ncclCommDestroy");
    ncclCommDestroy(handle_);
  }

  void reserve(Index) override {
    if (handle_ != nullptr) return;
    const device::Waiting waiting("NCCL's initialisation");
    ncclUniqueId id{};
    if (world().is_root()) check(ncclGetUniqueId(&id), "ncclGetUniqueId");
    check_mpi(MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, world().handle()), "MPI_Bcast");
    check(ncclCommInitRank(&handle_, world().size(), id, world().rank()), "ncclCommInitRank");
    watch_errors([handle = handle_]() -> std::string {
      ncclResult_t status = ncclSuccess;
      ncclCommGetAsyncError(handle, &status);
      return status == ncclSuccess || status == ncclInProgress ? "" : describe(status, "NCCL");
    });
  }

  void all_reduce(const Stream& stream, const void* from, void* to, Index count, Type type,
                  Reduction reduction) override {
    constexpr std::array types{ncclFloat32, ncclFloat64, ncclFloat16, ncclBfloat16, ncclInt8,
                               ncclUint8,   ncclInt32,   ncclUint32,  ncclInt64,    ncclUint64};
    constexpr std::array reductions{ncclSum, ncclProd, ncclMin, ncclMax, ncclAvg};
    const device::Operation operation(stream, "tributary::comm::all_reduce");
    require_reserved(count * size_of(type), room());
    check(ncclAllReduce(from, to, count, types[static_cast<int>(type)], reductions[static_cast<int>(reduction)],
                        handle_, native(stream.instance())),
          "ncclAllReduce");
  }

  void broadcast(const Stream& stream, void* data, Index bytes) override {
    const device::Operation operation(stream, "tributary::comm::broadcast");
    require_reserved(bytes, room());
    check(ncclBroadcast(data, data, bytes, ncclInt8, 0, handle_, native(stream.instance())), "ncclBroadcast");
  }

 private:
  Index room() const { return handle_ == nullptr ? -1 : std::numeric_limits<Index>::max(); }

  void exchange_remote(const Stream& stream, std::span<const Message> sends,
                       std::span<const Message> receives) override {
    require_reserved(0, room());
    const auto on = native(stream.instance());
    check(ncclGroupStart(), "ncclGroupStart");
    for (const auto& [peer, data, bytes] : sends) check(ncclSend(data, bytes, ncclInt8, peer, handle_, on), "ncclSend");
    for (const auto& [peer, data, bytes] : receives)
      check(ncclRecv(data, bytes, ncclInt8, peer, handle_, on), "ncclRecv");
    check(ncclGroupEnd(), "ncclGroupEnd");
  }

  ncclComm_t handle_ = nullptr;
};

}  // namespace

std::string nccl_version() {
  int code = 0;
  check(ncclGetVersion(&code), "ncclGetVersion");
  return std::to_string(code / 10000) + "." + std::to_string(code / 100 % 100) + "." + std::to_string(code % 100);
}

std::unique_ptr<Communicator> make_nccl(const World& world) {
  return std::make_unique<Nccl>(world);
}

}  // namespace tributary::comm
