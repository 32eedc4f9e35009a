#include <tributary/linalg/gpu/gram.hpp>

#include <algorithm>
#include <array>

#include <tributary/device/runtime.hpp>
#include <tributary/kernels/product.hpp>
#include <tributary/kernels/team/for_each_entry.hpp>
#include <tributary/linalg/cuda/gram_medium.hpp>
#include <tributary/linalg/cuda/gram_narrow.hpp>
#include <tributary/linalg/cuda/gram_wide.hpp>
#include <tributary/linalg/elementwise.hpp>
#include <tributary/linalg/fortran.hpp>
#include <tributary/linalg/views.hpp>

namespace tributary::linalg {
namespace {

using fortran::narrow;
using kernels::ceil_div;

template <class Real>
constexpr bool has_tensor_cores = has_cuda_kernels&& std::is_same_v<Real, double>;

constexpr const char* gram_label = "tributary::linalg::gram";
constexpr Index max_batch = tuning::batch_max_products, few_tiles = tuning::batch_few_tiles;
constexpr Index max_wide_rows = tuning::wide_max_rows, slab_rows = tuning::wide_slab_rows;

/// Writes the pointer arrays of a batched gemm: the left operands, the right operands and the outputs.
template <class Real>
void fill_batch_pointers(const Stream& stream, Triangle triangle, Matrix<const Real> a, Index length, int batch,
                         Real* partials, const Real** addresses) {
  for_each(
      stream, gram_label, batch, KOKKOS_LAMBDA(Index item) {
        const auto position = Triangle::position_of(static_cast<int>(item) % triangle.count());
        const Real* const chunk = a.data + item / triangle.count() * length;
        addresses[item] = chunk + triangle.start(position.row) * a.stride;
        addresses[batch + item] = chunk + triangle.start(position.column) * a.stride;
        addresses[2 * batch + item] = partials + item * triangle.side * triangle.side;
      });
}

/// Sums the triangles of all `chunks`, and adds the result to `g`.
template <class Real>
void add_tiles(const Stream& stream, Triangle triangle, Real* tiles, Index chunks, kernels::MatrixView<Real> g,
               const kernels::Workspace& workspace) {
  kernels::sum_into_first_column<Real>(stream, kernels::columns_at(tiles, triangle.entries(), chunks), workspace);
  kernels::for_each_entry(
      stream, gram_label, g, KOKKOS_LAMBDA(Index i, Index j) {
        if (i > j) return;
        const int side = triangle.side, row = static_cast<int>(i) / side, column = static_cast<int>(j) / side;
        g(i, j) += tiles[(Index{Triangle::number(row, column)} * side + j - triangle.start(column)) * side + i -
                         triangle.start(row)];
      });
}

[[maybe_unused]] void add_vector(const Stream& stream, const double* term, double* sum, Index length) {
  for_each(
      stream, gram_label, length, KOKKOS_LAMBDA(Index i) { sum[i] += term[i]; });
}

/// The time of the wide kernel's blocks, in units of a whole tile's. Each multiprocessor runs one block at a time, and
/// the shorter blocks of the diagonal come last.
[[maybe_unused]] double wide_waves(Triangle triangle, Index chunks, Index multiprocessors) {
  const Index whole = chunks * (triangle.count() - triangle.tiles_per_side());
  const Index counts[] = {multiprocessors - whole % multiprocessors, whole % multiprocessors};
  const Index full_waves = whole / multiprocessors;
  double ends[] = {0, counts[1] > 0 ? 1.0 : 0};
  for (Index left = chunks * triangle.tiles_per_side(); left > 0;) {
    const int sooner = counts[1] > 0 && ends[1] < ends[0] ? 1 : 0;
    ends[sooner] += tuning::wide_diagonal_cost;
    left -= counts[sooner];
  }
  return static_cast<double>(full_waves) + std::max(ends[0], ends[1]);
}

/// The rows per chunk with which the wide kernel should finish soonest.
[[maybe_unused]] Index fastest_chunk_rows(Index rows, Triangle triangle, Index max_chunks, Index multiprocessors) {
  const auto cost = [&](Index chunks) {
    return wide_waves(triangle, chunks, multiprocessors) * (rows / chunks + tuning::wide_block_overhead_rows);
  };
  Index best = 1;
  for (Index chunks = 2; chunks <= max_chunks; ++chunks) best = cost(chunks) < cost(best) ? chunks : best;
  return ceil_div(rows, slab_rows * best) * slab_rows;
}

}  // namespace

template <class Real>
struct Gram<Real>::Plan {
  Triangle triangle;
  Index length;  ///< the most rows of a chunk
  Index chunks;  ///< the most chunks in one batch; 0 if syrk's own tiles fill the device
};

template <class Real>
Index Gram<Real>::partials_size() {
  return Index{tuning::batch_tiles_per_multiprocessor} * tuning::batch_tile_side * tuning::batch_tile_side *
         device::properties().multiprocessors;
}

template <class Real>
Gram<Real>::Gram(Stream stream, Library<Real>& library, const kernels::Workspace& workspace)
    : stream_(std::move(stream)), library_(library), workspace_(workspace), addresses_(gram_label, 3 * max_batch) {}

/// Each method pads the columns to its own tile size, and is slow if most of a tile is padding.
template <class Real>
auto Gram<Real>::method_for(Index cols) const -> Method {
  if constexpr (has_tensor_cores<Real>) {
    if (cols >= tuning::narrow_min_cols && cuda::supports_narrow_gram(cols)) return Method::narrow_cuda;
    if (cuda::supports_medium_gram(cols)) return Method::medium;
    const Triangle wide{narrow(cols), tuning::wide_tile_side};
    const int tiles = plan_for(cols).triangle.count();
    if (tiles > few_tiles && tuning::wide_tile_cost * wide.count() < tiles &&
        2 * wide.entries() <= workspace_.partials().size() && cuda::supports_wide_gram()) {
      return Method::wide;
    }
  }
  return cols <= tuning::kokkos_gram_max_cols ? Method::kokkos : Method::library;
}

template <class Real>
const char* Gram<Real>::provider(Index cols) const {
  const std::array names{"Tributary's Kokkos", "Tributary's CUDA", "Tributary's CUDA", "Tributary's CUDA",
                         library_names().blas};
  return names[static_cast<int>(method_for(cols))];
}

template <class Real>
auto Gram<Real>::plan_for(Index cols) const -> Plan {
  const Triangle triangle{narrow(cols), narrow(std::min<Index>(cols, tuning::batch_tile_side))};
  const Index tiles = triangle.count(), capacity = workspace_.partials().size() * sizeof(double) / sizeof(Real);
  const Index length = tiles <= few_tiles ? tuning::batch_short_chunk_rows : tuning::batch_long_chunk_rows;
  const bool syrk_fills = sizeof(Real) == sizeof(double) &&
                          tiles >= tuning::syrk_min_tiles_per_multiprocessor * workspace_.multiprocessors();
  return {triangle, length,
          syrk_fills ? 0 : std::min(capacity / (tiles * triangle.side * triangle.side), max_batch / tiles)};
}

template <class Real>
kernels::GramAccuracy Gram<Real>::accuracy(Index cols) const {
  if (method_for(cols) == Method::kokkos) return kernels::gram_accuracy(cols, workspace_);
  if constexpr (has_tensor_cores<Real>) {
    if (method_for(cols) == Method::narrow_cuda) return cuda::narrow_gram_accuracy(workspace_);
  }
  constexpr Index batches = tuning::gram_batches;
  if (method_for(cols) == Method::medium) {
    return {medium_chunks(cols) * tuning::medium_flush_rows * tuning::medium_flushes,
            (tuning::medium_flush_rows + tuning::medium_flushes) / 2.0 + 8};
  }
  if (method_for(cols) == Method::wide) {
    return {batches * wide_rows(cols),
            (tuning::wide_flush_rows + max_wide_rows / tuning::wide_flush_rows + batches) / 2.0 + 8};
  }
  const auto plan = plan_for(cols);
  return {batches * std::max<Index>(plan.chunks, 1) * plan.length, (plan.length + batches) / 2.0 + 8};
}

/// The rows of one launch of the wide kernel. Its tiles take half of the workspace, and the parts of a x the other
/// half.
template <class Real>
Index Gram<Real>::wide_rows(Index cols) const {
  return std::min(max_wide_rows, workspace_.partials().size() / 2 / (2 * ceil_div(cols, tuning::wide_tile_side)) /
                                     slab_rows * slab_rows);
}

template <class Real>
bool Gram<Real>::add_wide(Matrix<const Real> a, [[maybe_unused]] Matrix<Real> g, [[maybe_unused]] const Real* x,
                          [[maybe_unused]] Real* y) {
  if constexpr (has_tensor_cores<Real>) {
    if (method_for(a.cols) != Method::wide) return false;
    const Triangle triangle{narrow(a.cols), tuning::wide_tile_side};
    const Index half = workspace_.partials().size() / 2;
    double *const tiles = workspace_.partials().data(), *const y_parts = tiles + half;
    for (Index first = 0; first < a.rows; first += wide_rows(a.cols)) {
      const Index rows = std::min(wide_rows(a.cols), a.rows - first);
      const Index length =
          fastest_chunk_rows(rows, triangle, std::min(half / triangle.entries(), rows / tuning::wide_min_chunk_rows),
                             workspace_.multiprocessors());
      cuda::wide_gram_tiles(stream_, a.row_block(first, rows), length, tiles, x, y_parts);
      add_tiles(stream_, triangle, tiles, ceil_div(rows, length), view_of(g), workspace_);
      if (x == nullptr) continue;
      kernels::sum_into_first_column<Real>(stream_, kernels::columns_at(y_parts, rows, 2 * triangle.tiles_per_side()),
                                           workspace_);
      copy<Real>(stream_, packed(y_parts, rows, 1), packed(y + first, rows, 1));
    }
  }
  return method_for(a.cols) == Method::wide;
}

/// The chunks that fill the device, or as many as the workspace holds.
template <class Real>
Index Gram<Real>::medium_chunks([[maybe_unused]] Index cols) const {
  if constexpr (has_tensor_cores<Real>) {
    const auto shape = cuda::medium_gram_shape(cols);
    return std::min<Index>(shape.chunks,
                           workspace_.partials().size() / (shape.triangle.entries() + shape.vectors * cols));
  }
  return 0;
}

template <class Real>
void Gram<Real>::add_medium([[maybe_unused]] Matrix<const Real> a, [[maybe_unused]] Matrix<Real> g,
                            [[maybe_unused]] const Real* x, [[maybe_unused]] Real* z) {
  if constexpr (has_tensor_cores<Real>) {
    if (a.rows == 0) return;
    const auto shape = cuda::medium_gram_shape(a.cols);
    const Index chunks = std::min(medium_chunks(a.cols), ceil_div(a.rows, tuning::medium_slab_rows));
    double *const tiles = workspace_.partials().data(), *const z_terms = tiles + chunks * shape.triangle.entries();
    cuda::medium_gram_tiles(stream_, a, narrow(chunks), tiles, x, z_terms);
    add_tiles(stream_, shape.triangle, tiles, chunks, view_of(g), workspace_);
    if (x == nullptr) return;
    kernels::sum_into_first_column<Real>(stream_, kernels::columns_at(z_terms, a.cols, chunks * shape.vectors),
                                         workspace_);
    add_vector(stream_, z_terms, z, a.cols);
  }
}

template <class Real>
void Gram<Real>::add(Matrix<const Real> a, Matrix<Real> g) {
  if (add_wide(a, g, nullptr, nullptr)) return;
  if (method_for(a.cols) == Method::medium) return add_medium(a, g, nullptr, nullptr);
  if (method_for(a.cols) == Method::kokkos)
    return kernels::add_gram<Real>(stream_, 1, view_of(a), view_of(g), workspace_);
  if constexpr (has_tensor_cores<Real>) {
    if (method_for(a.cols) == Method::narrow_cuda) return cuda::add_narrow_gram(stream_, a, g, workspace_);
  }
  const auto [triangle, max_length, max_chunks] = plan_for(a.cols);
  auto* const partials = reinterpret_cast<Real*>(workspace_.partials().data());
  constexpr Index min_length = tuning::batch_min_chunk_rows;
  while (a.rows > 0) {
    // Enough chunks for a few waves of the device, unless that would make them too short.
    const Index chunks_to_fill = std::min<Index>(
        ceil_div(tuning::batch_waves * workspace_.multiprocessors(), triangle.count()), a.rows / min_length);
    const Index chunks = std::min(max_chunks, std::max(ceil_div(a.rows, max_length), chunks_to_fill));
    Index done = std::min(a.rows, max_length);
    if (chunks <= 1) {
      library_.syrk(a.row_block(0, done), g);
    } else {
      const Index length =
          std::min(max_length, a.rows / chunks / 4 * 4);  // so that every chunk is aligned like the first
      const int batch = narrow(chunks * triangle.count());
      fill_batch_pointers(stream_, triangle, a, length, batch, partials, addresses_.data());
      library_.gemm_batched(a.block(0, length, 0, triangle.side), addresses_.data(), batch);
      add_tiles(stream_, triangle, partials, chunks, view_of(g), workspace_);
      done = chunks * length;
    }
    a = a.row_block(done, a.rows - done);
  }
}

template class Gram<float>;
template class Gram<double>;

}  // namespace tributary::linalg
