#pragma once

#include <tributary/device/kernels.hpp>
#include <tributary/kernels/workspace.hpp>
#include <tributary/linalg/gpu/library.hpp>

namespace tributary::linalg {

/// Whether the kernels of cuda/ are in this build.
#ifdef KOKKOS_ENABLE_CUDA
inline constexpr bool has_cuda_kernels = true;
#else
inline constexpr bool has_cuda_kernels = false;
#endif

/// The vendor path's Gram product, on one stream. A library's syrk gives each tile of the triangle to one
/// multiprocessor, which adds all rows sequentially. With few tiles most of the device is idle, and with many rows the
/// sum is inaccurate. So the rows are split into chunks, one batched gemm computes every tile of every chunk, and the
/// chunks are added by compensated summation.
template <class Real>
class Gram {
 public:
  /// The doubles that the Workspace needs for partial sums, so that batches are large enough to fill the device evenly.
  static Index partials_size();

  Gram(Stream stream, Library<Real>& library, const kernels::Workspace& workspace);

  const char* provider(Index cols) const;
  kernels::GramAccuracy accuracy(Index cols) const;
  void add(Matrix<const Real> a, Matrix<Real> g);
  /// If Tributary's wide CUDA kernel takes this matrix, does the same as `add`, also computes y = a x unless `x` is
  /// null, and returns true. Otherwise it does nothing, and returns false.
  bool add_wide(Matrix<const Real> a, Matrix<Real> g, const Real* x, Real* y);

  /// Whether Tributary's CUDA kernel for a medium width takes this matrix. If so, `add_medium` does the same as `add`,
  /// and also adds aT (a x) to `z` unless `x` is null.
  bool fuses_normal_product(Index cols) const { return method_for(cols) == Method::medium; }
  void add_medium(Matrix<const Real> a, Matrix<Real> g, const Real* x, Real* z);

 private:
  /// Tributary's Kokkos kernel, its three CUDA kernels in cuda/, or the vendor's library. ../tuning.hpp has the
  /// thresholds.
  enum class Method { kokkos, narrow_cuda, medium, wide, library };
  Method method_for(Index cols) const;
  Index wide_rows(Index cols) const;
  Index medium_chunks(Index cols) const;

  struct Plan;
  Plan plan_for(Index cols) const;

  Stream stream_;
  Library<Real>& library_;
  const kernels::Workspace& workspace_;
  Buffer<const Real*> addresses_;
};

}  // namespace tributary::linalg
