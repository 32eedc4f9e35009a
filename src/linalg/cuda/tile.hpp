#pragma once

#include <tributary/linalg/cuda/tile_layout.hpp>
#include <tributary/linalg/cuda/warp_sums.hpp>

/// One block's tile of the matrix, as tile_layout.hpp describes it.
namespace tributary::linalg::cuda::tiles {

using device::warp_size;

inline constexpr int warps = threads / warp_size;

__device__ __forceinline__ int lane() {
  return threadIdx.x % warp_size;
}
__device__ __forceinline__ int warp() {
  return threadIdx.x / warp_size;
}
/// A thread's row and column within each unit.
__device__ __forceinline__ int tx() {
  return threadIdx.x % unit_side;
}
__device__ __forceinline__ int ty() {
  return threadIdx.x / unit_side;
}

/// The index of a step's head, with its set and its place in that set. No set has a later place left.
struct Head {
  __device__ Head(int head_index, int sets) : index(head_index), set(index % sets), at(index / sets) {}

  __device__ void advance(int sets) {
    --index;
    if (set-- == 0) set = sets - 1, --at;
  }

  int index, set, at;
};

/// Where a rectangle of units lies in a tile, and whether its last row and column of units are the last that are left.
struct Part {
  int row_unit, col_unit;
  bool has_last_row, has_last_col;

  /// This thread's row and column in unit `r` or `c` of the rectangle.
  __device__ int row(int r) const { return (row_unit + r) * unit_side + tx(); }
  __device__ int col(int c) const { return (col_unit + c) * unit_side + ty(); }
};

/// The sum of `Count` terms that are `Stride` apart, as a balanced tree.
template <int Count, int Stride = 1>
__device__ __forceinline__ double tree_sum(const double* terms) {
  if constexpr (Count > 1) {
    return tree_sum<Count / 2, Stride>(terms) + tree_sum<Count - Count / 2, Stride>(terms + Count / 2 * Stride);
  } else {
    return *terms;
  }
}

/// What a pass over a tile leaves in shared memory: the sums along its rows and columns, and its part of the head's row
/// or column.
class TileSums {
 public:
  /// Each takes the threads' sums over one Part.
  template <int Rows>
  __device__ __forceinline__ void add_rows(const Part& part, const double (&sums)[Rows]) {
    // A warp has two threads in each row. Each of those adds up every second row.
    const bool is_second = lane() >= unit_side;
#pragma unroll
    for (int r = 0; r < Rows; r += 2) {
      const double next = r + 1 < Rows ? sums[(r + 1) % Rows] : 0;
      const double sum =
          (is_second ? next : sums[r]) + __shfl_xor_sync(all_lanes, is_second ? sums[r] : next, unit_side);
      double& total = row_terms_[warp()][(part.row_unit + r) * unit_side + lane()];
      total = part.col_unit == 0 ? sum : total + sum;
    }
  }

  template <int Cols>
  __device__ __forceinline__ void add_cols(const Part& part, const double (&sums)[Cols]) {
    double padded[Cols <= 2 ? Cols : Cols <= 4 ? 4 : 8] = {};
#pragma unroll
    for (int c = 0; c < Cols; ++c) padded[c] = sums[c];
    const double sum = warp_sums<unit_side>(padded);
    if (tx() >= Cols) return;
    double& total = col_sums_[part.col(tx())];
    total = part.row_unit == 0 ? sum : total + sum;
  }

  /// Each is for a tile whose rows, or columns, include the head.
  template <int Rows, int Cols, int Capacity>
  __device__ __forceinline__ void keep_head_row(const Part& part, const Head& head, const double (*a)[Capacity]) {
    if (!part.has_last_row || tx() != (head.at & (unit_side - 1))) return;
#pragma unroll
    for (int c = 0; c < Cols; ++c) head_line_[part.col(c)] = a[Rows - 1][c];
  }

  template <int Rows, int Cols, int Capacity>
  __device__ __forceinline__ void keep_head_column(const Part& part, const Head& head, const double (*a)[Capacity]) {
    if (!part.has_last_col || ty() != (head.at & (unit_side - 1))) return;
#pragma unroll
    for (int r = 0; r < Rows; ++r) head_line_[part.row(r)] = a[r][Cols - 1];
  }

  /// These need a barrier after the pass.
  __device__ __forceinline__ double sum(int side, int at) const {
    return side == 0 ? tree_sum<warps, max_side>(row_terms_[0] + at) : col_sums_[at];
  }
  __device__ __forceinline__ double head_line(int at) const {
    return head_line_[at];
  }

 private:
  double row_terms_[warps][max_side], col_sums_[max_side], head_line_[max_side];
};

/// The entries of a tile. Its side 0 is its rows, and side 1 its columns.
class Tile {
 public:
  __device__ __forceinline__ Tile(const Task& task, int row_set, int col_set, double* shared_patches)
      : task_(task), shared_patches_(shared_patches), row_set_(row_set), col_set_(col_set) {}

  __device__ int set(int side) const { return side == 0 ? row_set_ : col_set_; }
  __device__ int index(int side, int at) const { return at * task_.layout.sets + set(side); }
  __device__ bool is_diagonal() const { return row_set_ == col_set_; }
  __device__ int last() const { return task_.reduction.order - 1; }

  /// An entry of the matrix in global memory.
  __device__ double& entry(int i, int j) const {
    return task_.reduction.matrix[last() - i + (last() - j) * task_.reduction.stride];
  }

  /// Returns the largest magnitude among this thread's entries.
  __device__ __forceinline__ double load() {
    double magnitude = 0;
    const auto load_entry = [&](int row_unit, int col_unit) {
      const int i = index(0, row_unit * unit_side + tx()), j = index(1, col_unit * unit_side + ty());
      const double value = i <= last() && j <= last() ? entry(i, j) : 0;
      magnitude = fmax(magnitude, fabs(value));
      return value;
    };
#pragma unroll
    for (int e = 0; e < register_units * register_units; ++e)
      a_[e / register_units][e % register_units] = load_entry(e / register_units, e % register_units);
    for_each_patch(last() / task_.layout.sets / unit_side + 1, [&](int row_unit, int col_unit, double* patch) {
#pragma unroll 4
      for (int e = 0; e < patch_units * patch_units; ++e)
        patch[e * threads] = load_entry(row_unit + e / patch_units, col_unit + e % patch_units);
    });
    return magnitude;
  }

  /// Stores both triangles of what is left at the end, which is all in registers. `finish(entry, row, col)` applies the
  /// last step's update.
  template <class Finish>
  __device__ __forceinline__ void store(Finish finish) const {
#pragma unroll
    for (int e = 0; e < register_units * register_units; ++e) {
      const int r = e / register_units, c = e % register_units, row = r * unit_side + tx(), col = c * unit_side + ty();
      const int i = index(0, row), j = index(1, col);
      if (i >= task_.remaining || j >= task_.remaining) continue;
      entry(i, j) = finish(a_[r][c], row, col);
      if (!is_diagonal()) entry(j, i) = entry(i, j);
    }
  }

  /// Calls `pass.begin<Units>()`, where no more than `Units` units are left on each side. Then it calls
  /// `pass.update<Rows, Cols>(part, entries)` for rectangles of units that cover them. There is code for each size, so
  /// that registers have fixed indices and finished units cost nothing.
  template <int Low = 1, int High = register_units + 1, class Pass>
  __device__ __forceinline__ void run(const Head& head, const Pass& pass) {
    if constexpr (Low < High) {
      constexpr int middle = (Low + High) / 2;
      head.at < middle* unit_side ? run<Low, middle>(head, pass) : run<middle + 1, High>(head, pass);
    } else if constexpr (Low <= register_units) {
      pass.template begin<Low>();
      pass.template update<Low, Low>({0, 0, true, true}, a_);
    } else {
      pass.template begin<max_side / unit_side>();
      pass.template update<register_units, register_units>({0, 0, false, false}, a_);
      const int units = head.at / unit_side + 1;
      for_each_patch(units, [&](int row_unit, int col_unit, double* stored) {
        run_on_patch(pass, stored, row_unit, col_unit, units - row_unit, units - col_unit);
      });
    }
  }

 private:
  /// Calls `visit(row_unit, col_unit, patch)` for the patches in memory that hold any of the first `units` units.
  template <class Visit>
  __device__ __forceinline__ void for_each_patch(int units, Visit visit) const {
    const auto& layout = task_.layout;
    double* const global =
        reinterpret_cast<double*>(task_.work + 1) + blockIdx.x * layout.global_patches * patch_entries;
#pragma unroll 1
    for (int i = 0; i * patch_units < units; ++i) {
#pragma unroll 1
      for (int j = 0; j * patch_units < units; ++j) {
        // Those that are needed longest have the lowest numbers.
        const int number = (i >= j ? i * i + j : j * j + j + 1 + i) - register_patches;
        if (number < 0) continue;
        double* const patch = number < layout.shared_patches
                                  ? shared_patches_ + number * patch_entries
                                  : global + (number - layout.shared_patches) * patch_entries;
        visit(i * patch_units, j * patch_units, patch + threadIdx.x);
      }
    }
  }

  /// From this patch on, `rows` x `cols` units are left. Only the last row and the last column of patches can be partly
  /// finished, and both by the same amount.
  template <int Rows = patch_units, int Cols = patch_units, class Pass>
  __device__ __forceinline__ static void run_on_patch(const Pass& pass, double* stored, int row_unit, int col_unit,
                                                      int rows, int cols) {
    if constexpr (Rows == Cols && Rows > 1) {
      if (rows < Rows && cols < Cols)
        return run_on_patch<Rows - 1, Cols - 1>(pass, stored, row_unit, col_unit, rows, cols);
    }
    if constexpr (Cols == patch_units && Rows > 1) {
      if (rows < Rows) return run_on_patch<Rows - 1, Cols>(pass, stored, row_unit, col_unit, rows, cols);
    }
    if constexpr (Rows == patch_units && Cols > 1) {
      if (cols < Cols) return run_on_patch<Rows, Cols - 1>(pass, stored, row_unit, col_unit, rows, cols);
    }
    double patch[Rows][Cols];
#pragma unroll
    for (int e = 0; e < Rows * Cols; ++e)
      patch[e / Cols][e % Cols] = stored[(e / Cols * patch_units + e % Cols) * threads];
    __syncwarp();
    pass.template update<Rows, Cols>({row_unit, col_unit, rows == Rows, cols == Cols}, patch);
#pragma unroll
    for (int e = 0; e < Rows * Cols; ++e)
      stored[(e / Cols * patch_units + e % Cols) * threads] = patch[e / Cols][e % Cols];
  }

  const Task& task_;
  double* shared_patches_;
  int row_set_, col_set_;
  double a_[register_units][register_units];
};

}  // namespace tributary::linalg::cuda::tiles
