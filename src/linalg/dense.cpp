#include <tributary/linalg/dense.hpp>

#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <stdexcept>

#include <tributary/device/runtime.hpp>
#include <tributary/kernels/workspace.hpp>
#include <tributary/linalg/paths.hpp>
#include <tributary/linalg/tuning.hpp>

namespace tributary::linalg {

std::string libraries_of(Path path) {
#ifdef TRIBUTARY_HAS_KOKKOS_KERNELS
  if (path == Path::kokkos_kernels) return "Kokkos Kernels, host LAPACK";
#else
  if (path == Path::kokkos_kernels) return "";
#endif
  if (path != Path::vendor) return "Tributary's own Kokkos kernels";
#ifdef TRIBUTARY_VENDOR_LIBRARIES
  return TRIBUTARY_VENDOR_LIBRARIES;
#else
  return "";
#endif
}

std::string obstacle_to(Path path) {
  if (!libraries_of(path).empty()) return "";
  return path == Path::vendor ? "this build has no vendor dense path" : "this build has no Kokkos Kernels";
}

Footprint footprint_of(Path path, const Capacity& capacity, std::size_t element_bytes) {
  const auto n = static_cast<double>(capacity.cols), rows = static_cast<double>(capacity.qr_rows);
  const auto size = static_cast<double>(element_bytes);
  const double work = (272 * n + 5000 + (capacity.vectors ? 4 * n * n : 0)) * size;
  const bool on_host = device::build().runs_on_host;
  if (path == Path::portable || path == Path::plain) {
    return {kernels::Workspace::bytes({capacity.cols, capacity.qr_rows, 0, capacity.vectors && !on_host}),
            capacity.vectors ? work + (on_host ? 0 : (3 * n + 1) * n * size) : 0};
  }
  if (on_host) return {path == Path::vendor ? kernels::Workspace::bytes({}) : 0, work};
  if (path == Path::kokkos_kernels) return {0, work + (capacity.vectors ? 3 * n + 2 * rows : n + rows + 1) * n * size};
  // The vendor's libraries size their own workspaces, which stay within one QR block plus a fixed amount.
  const double scratch = (64 << 20) + (n > 0 ? 4 : 1) * kernels::Workspace::bytes({});
  // The reduction to tridiagonal form keeps what does not fit on the chip in a copy of up to one triangle.
  const double reduction = std::pow(std::min<double>(2 * n + 1024, tuning::tiles_max_order), 2) * 0.6;
  return {scratch + (4 * n * n + (n > 0 ? reduction : 0)) * sizeof(double) + work + rows * n * size, 0};
}

template <class Real>
std::unique_ptr<Dense<Real>> make_dense(const Stream& stream, Path path, const Capacity& capacity, bool matrix_units) {
  if (capacity.cols < 0 || capacity.qr_rows < 0)
    throw std::invalid_argument("tributary::linalg: a Capacity is negative");
  if (path == Path::portable || path == Path::plain)
    return checked(make_portable<Real>(stream, capacity, path == Path::plain, matrix_units), capacity);
#ifdef TRIBUTARY_HAS_KOKKOS_KERNELS
  if (path == Path::kokkos_kernels) return checked(make_kokkos_kernels<Real>(stream, capacity), capacity);
#endif
#ifdef TRIBUTARY_VENDOR_LIBRARIES
  if (path == Path::vendor) return checked(make_vendor<Real>(stream, capacity), capacity);
#endif
  throw std::invalid_argument(obstacle_to(path));
}
template std::unique_ptr<Dense<float>> make_dense(const Stream&, Path, const Capacity&, bool);
template std::unique_ptr<Dense<double>> make_dense(const Stream&, Path, const Capacity&, bool);

void set_host_blas_threads(int threads) {
  // The BLAS behind libblas may be chosen only when the program starts, so its function is looked up by name.
  for (const char* name : {"openblas_set_num_threads", "MKL_Set_Num_Threads"}) {
    if (void* setter = dlsym(RTLD_DEFAULT, name)) reinterpret_cast<void (*)(int)>(setter)(threads);
  }
  if (void* setter = dlsym(RTLD_DEFAULT, "bli_thread_set_num_threads")) {
    reinterpret_cast<void (*)(std::int64_t)>(setter)(threads);
  }
}

}  // namespace tributary::linalg
