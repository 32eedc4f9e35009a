#include <tributary/comm/mpi_calls.hpp>
#include <tributary/device/activity.hpp>

namespace tributary::comm {
namespace {

// MPI knows nothing of streams, so the work that makes or still reads its buffers must finish first.
constexpr const char* before_mpi = "tributary::comm: MPI uses the buffers next";

class DirectMpi final : public Communicator {
 public:
  using Communicator::Communicator;

  void reserve(Index) override {}

  void all_reduce(const Stream& stream, const void* from, void* to, Index count, Type type,
                  Reduction reduction) override {
    const device::Operation operation(stream, "tributary::comm::all_reduce");
    stream.wait(before_mpi);
    mpi::all_reduce(world(), from, to, count, type, reduction);
    if (reduction == Reduction::avg) mpi::finish_average(stream, to, count, type, world().size());
  }

  void broadcast(const Stream& stream, void* data, Index bytes) override {
    const device::Operation operation(stream, "tributary::comm::broadcast");
    stream.wait(before_mpi);
    mpi::broadcast(world(), data, bytes);
  }

 private:
  void exchange_remote(const Stream& stream, std::span<const Message> sends,
                       std::span<const Message> receives) override {
    stream.wait(before_mpi);
    mpi::exchange(world(), sends, receives);
  }
};

}  // namespace

std::unique_ptr<Communicator> make_direct_mpi(const World& world) {
  return std::make_unique<DirectMpi>(world);
}

}  // namespace tributary::comm
