#pragma once

#include <tributary/device/buffer.hpp>

namespace tributary::kernels {

/// The memory that the dense kernels need on one stream.
class Workspace {
 public:
  /// What it has room for beside products, which may have any size.
  struct Room {
    Index order = 0;     ///< for `eigenvalues` and `singular_values`; also the most columns for `qr` and `apply_q`
    Index qr_rows = 0;   ///< the most rows for those two
    Index partials = 0;  ///< doubles for parts of sums, where more than the kernels here need
  };

  Workspace() : Workspace(Room{}) {}
  /// Work is cut up to fill `multiprocessors`; 0 means all that the device has.
  explicit Workspace(Room room, int multiprocessors = 0);
  static double bytes(Room room);

  int multiprocessors() const { return multiprocessors_; }

  /// Where teams leave their parts of a sum.
  const Buffer<double>& partials() const { return partials_; }

  /// The same for matrix-vector products, which may be summing the others.
  const Buffer<double>& row_shares() const { return row_shares_; }

  /// Queues `steps`, which use only this workspace's memory and are the same whenever `key` is. Where the back end has
  /// graphs, it launches a captured one, which halves the pause between short kernels.
  void replay(const Stream& stream, const char* label, Index key, const std::function<void()>& steps) const;

  /// For the factorisation `kernel` of a matrix with `cols` columns, which is refused if there is no room.
  double* for_spectrum(const char* kernel, Index cols) const;
  double* for_qr(const char* kernel, Index rows, Index cols) const;

 private:
  Room room_;
  int multiprocessors_;
  Buffer<double> partials_, row_shares_, factors_;
  struct Graphs;
  std::shared_ptr<Graphs> graphs_;
};

}  // namespace tributary::kernels
