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

/// The Gram product on one stream. A library's syrk gives each tile of the triangle to one multiprocessor, which adds
/// its rows one after another. With few tiles that idles most of the device, and with many rows it is inaccurate. So
/// tiles are cut into chunks of rows, for one batched gemm, and the chunks are summed with compensation.
template <class Real>
class Gram {
 public:
  /// The doubles of partial sums that make batches long enough to fill the device evenly.
  static Index partials_wanted();

  Gram(Stream stream, Library<Real>& library, const kernels::Workspace& workspace);

  const char* maker(Index cols) const;
  kernels::GramAccuracy accuracy(Index cols) const;
  void add(Matrix<const Real> a, Matrix<Real> g);
  /// As `add`, and with an `x` also image = a x, if Tributary's wide tiles take this matrix. Returns whether they do.
  bool add_wide(Matrix<const Real> a, Matrix<Real> g, const Real* x, Real* image);

 private:
  /// A narrow matrix takes one pass instead, by the kernel library or by matrix units.
  enum class Way { kokkos, warps, wide, library };
  Way way_for(Index cols) const;
  Index wide_rows(Index cols) const;

  struct Plan;
  Plan plan_for(Index cols) const;

  Stream stream_;
  Library<Real>& library_;
  const kernels::Workspace& workspace_;
  Buffer<const Real*> addresses_;
};

}  // namespace tributary::linalg
