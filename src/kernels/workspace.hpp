#pragma once

#include <tributary/device/buffer.hpp>

namespace tributary::kernels {

/// The memory that the dense kernels need on one stream.
class Workspace {
 public:
  /// What it has room for beside products, which may have any size.
  struct Room {
    Index order = 0;    ///< for `eigenvalues` and `singular_values`; also the most columns for `qr` and `apply_q`
    Index qr_rows = 0;  ///< the most rows for those two
  };

  Workspace() : Workspace(Room{}) {}
  /// Work is cut up to fill `multiprocessors`; 0 means all that the device has.
  explicit Workspace(Room room, int multiprocessors = 0);
  static double bytes(Room room);

  int multiprocessors() const { return multiprocessors_; }

  /// Where teams leave their parts of a sum.
  const Buffer<double>& partials() const { return partials_; }

  /// For the factorisation `kernel` of a matrix with `cols` columns, which is refused if there is no room.
  double* for_spectrum(const char* kernel, Index cols) const;
  double* for_qr(const char* kernel, Index rows, Index cols) const;

 private:
  Room room_;
  int multiprocessors_;
  Buffer<double> partials_, factors_;
};

}  // namespace tributary::kernels
