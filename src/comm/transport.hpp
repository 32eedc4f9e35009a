#pragma once

#include <tributary/comm/communicator.hpp>

namespace tributary::comm {

/// A Communicator whose own `run` does every collective.
class Transport : public Communicator {
 public:
  using Communicator::Communicator;

  void all_reduce(const Stream& stream, const void* from, void* to, Index count, Type type, Reduction reduction) final {
    run(stream, {Collective::Kind::all_reduce, from, to, count, type, reduction});
  }

  void broadcast(const Stream& stream, void* data, Index bytes) final {
    run(stream, {Collective::Kind::broadcast, data, data, bytes});
  }
};

}  // namespace tributary::comm
