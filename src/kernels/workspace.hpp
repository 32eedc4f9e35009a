#pragma once

#include <tributary/device/buffer.hpp>
#include <tributary/kernels/matrix_units.hpp>

namespace tributary::kernels {

/// The device memory that the dense kernels and the factorisations need. Each stream needs its own.
class Workspace {
 public:
  /// The largest factorisations that the workspace must hold. Products of any size fit in every workspace.
  struct Capacity {
    Index order = 0;     ///< the order for `eigenvalues` and `singular_values`; the most columns for `qr` and `apply_q`
    Index qr_rows = 0;   ///< the most rows for `qr` and `apply_q`
    Index partials = 0;  ///< the least size of `partials()`, for a caller that needs more than these kernels do
    bool eigenvectors = false;  ///< whether `eigenvectors` will be called, up to that order
  };

  Workspace() : Workspace(Capacity{}) {}
  /// Kernels divide their work so as to fill this many `multiprocessors`; 0 means all that the device has.
  explicit Workspace(Capacity capacity, int multiprocessors = 0);
  static double bytes(Capacity capacity);

  int multiprocessors() const { return multiprocessors_; }

  /// The matrix units (tensor cores) that products may use: at first, all that passed their probe. Set `{}` to switch
  /// them off.
  const MatrixUnits& matrix_units() const { return matrix_units_; }
  void set_matrix_units(MatrixUnits units) { matrix_units_ = std::move(units); }

  /// Whether any product that was queued with this workspace runs on matrix units. Such a product records that itself.
  bool used_matrix_units() const { return used_matrix_units_; }
  void record_use_of_matrix_units() const { used_matrix_units_ = true; }

  /// Where teams write their partial sums.
  const Buffer<double>& partials() const { return partials_; }

  /// The partial sums of matrix-vector products. They are separate because such a product may be adding up
  /// `partials()`.
  const Buffer<double>& row_partials() const { return row_partials_; }

  /// Queues `steps`, which must use only this workspace's memory, and must launch the same kernels whenever `key` is
  /// the same. On back ends with graphs they are captured once and replayed, which halves the gap between short
  /// kernels.
  void replay(const Stream& stream, const char* label, Index key, const std::function<void()>& steps) const;

  /// The working memory of a factorisation. These throw, naming `kernel`, if the matrix exceeds the Capacity.
  double* spectrum_memory(const char* kernel, Index cols) const;
  double* qr_memory(const char* kernel, Index rows, Index cols) const;
  double* eigenvector_memory(const char* kernel) const;  ///< what `eigenvectors` needs beside `spectrum_memory`

 private:
  Capacity capacity_;
  int multiprocessors_;
  MatrixUnits matrix_units_ = kernels::matrix_units();
  mutable bool used_matrix_units_ = false;
  Buffer<double> partials_, row_partials_, factors_, eigenvectors_;
  struct Graphs;
  std::shared_ptr<Graphs> graphs_;
};

}  // namespace tributary::kernels
