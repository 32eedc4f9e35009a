#include <tributary/linalg/cuda/tile_layout.hpp>

#include <algorithm>

#include <tributary/device/gpu/native.hpp>
#include <tributary/device/runtime.hpp>
#include <tributary/linalg/gpu/triangle.hpp>

namespace tributary::linalg::cuda {
namespace tiles {
namespace {

using kernels::ceil_div;

constexpr int patch_bytes = patch_entries * sizeof(double);

Kernel kernel_for(bool is_bipartite) {
  return is_bipartite ? bidiagonal_kernel() : tridiagonal_kernel();
}

/// The patches that fit in a block's shared memory; negative if not even the rest of it fits.
int max_shared_patches(bool is_bipartite) {
  static const int max_bytes = [] {
    int bytes = 0;
    device::check(
        cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, ExecutionSpace().cuda_device()),
        "cudaDeviceGetAttribute");
    for (const auto kernel : {tridiagonal_kernel(), bidiagonal_kernel()}) {
      device::check(cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel.function),
                                         cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
                    "cudaFuncSetAttribute");
    }
    return bytes;
  }();
  const int free_bytes = max_bytes - kernel_for(is_bipartite).own_bytes;
  return free_bytes < 0 ? -1 : free_bytes / patch_bytes;
}

/// The layout with the most blocks, but at most `max_count`.
Layout layout_for(Index order, bool is_bipartite, int max_count) {
  const auto blocks = [&](int partners) { return is_bipartite ? partners * partners : Triangle::number(0, partners); };
  int partners = 1;
  while (blocks(partners + 1) <= std::min(max_count, max_blocks)) ++partners;
  const int sets = is_bipartite ? 2 * partners : partners;
  const int side = ceil_div(std::min<Index>(ceil_div(order, sets), max_side), patch_side);
  const int patches = std::max(side * side - register_patches, 0);
  const int shared = std::min(patches, max_shared_patches(is_bipartite));
  return {sets, blocks(partners), shared, patches - shared};
}

bool is_usable(const Layout& layout, Index order) {
  return layout.shared_patches >= 0 && order <= layout.sets * max_side &&
         max_cluster_order() <= layout.sets * register_side;
}

}  // namespace
}  // namespace tiles

bool supports_tiles(Index order) {
  return order <= tuning::tiles_max_order &&
         tiles::is_usable(tiles::layout_for(order, false, device::properties().multiprocessors), order);
}

Index tiles_work_size(Index order) {
  const int blocks = std::min(device::properties().multiprocessors, tiles::max_blocks);
  // A bipartite matrix has smaller tiles, but may have a few more of them.
  const auto layout = tiles::layout_for(order, false, blocks);
  return sizeof(tiles::Work) / sizeof(double) + Index{blocks} * layout.global_patches * tiles::patch_entries;
}

void reduce_in_tiles(const Stream& stream, const Reduction& reduction, int remaining, double* work,
                     Index concurrent_streams) {
  // Streams share the device, as long as that moves no patches to global memory.
  const int multiprocessors = device::properties().multiprocessors;
  auto layout = tiles::layout_for(reduction.order, reduction.is_bipartite, multiprocessors);
  for (int shares = 2; shares <= concurrent_streams; ++shares) {
    const auto smaller = tiles::layout_for(reduction.order, reduction.is_bipartite, multiprocessors / shares);
    if (smaller.global_patches == 0 && tiles::is_usable(smaller, reduction.order)) layout = smaller;
  }
  stream.poison(work, sizeof(tiles::Work) / sizeof(double));
  const auto kernel = tiles::kernel_for(reduction.is_bipartite);
  tiles::Task task{reduction, layout, remaining, reinterpret_cast<tiles::Work*>(work)};
  void* arguments[] = {&task};
  // The blocks wait for each other, so all must be resident at once, which a cooperative launch guarantees.
  device::check(cudaLaunchCooperativeKernel(
                    reinterpret_cast<const void*>(kernel.function), layout.blocks, tiles::threads, arguments,
                    kernel.own_bytes + layout.shared_patches * tiles::patch_bytes, native(stream.instance())),
                "cudaLaunchCooperativeKernel");
}

}  // namespace tributary::linalg::cuda
