// The Gram matrix of a few columns. The triangle is cut into patches of 4 x 4, and every team sums all of them over its
// own rows. A sum has three levels, so that its error hardly grows with the rows: a short run of rows, the team's runs
// in double, and then the teams with compensation.
#include <tributary/kernels/gram_narrow.hpp>

#include <bit>
#include <cstring>

#include <tributary/kernels/entries.hpp>
#include <tributary/kernels/tuning.hpp>

namespace tributary::kernels {
namespace {

constexpr const char* narrow_label = "tributary::kernels::narrow_gram";
constexpr int side = 4;                           // of a patch
constexpr int longest_run = 64, most_runs = 256;  // the terms of the first two levels

/// The patches of the upper triangle are numbered down one column of them after another.
KOKKOS_INLINE_FUNCTION constexpr int patches_before(int column) {
  return column * (column + 1) / 2;
}

/// For GPUs. A slab of rows passes through scratch memory while the next is on its way. Each patch has several workers,
/// which deal the slab's rows among them.
template <class Real>
struct NarrowGram {
  static constexpr int workers = 256, resident = 2, loads = 128 / sizeof(Real), slab_entries = workers * loads;
  static constexpr int width = sizeof(Pack<Real>) / sizeof(Real), runs = side / width;
  /// Each group of four columns lies together, row after row. The spare pack puts the groups in different banks.
  using Slab = Pack<Real>[slab_entries / width + tuning::narrow_columns / side];
  static_assert(sizeof(Slab) >= sizeof(double[side * side][workers]));
  static constexpr int scratch_bytes = scratch_for<Slab>;

  struct Worker {
    Real held[loads];
    double totals[side][side] = {};
  };

  MatrixView<const Real> a;
  double* partials;  // for each team, each patch
  int row_bits;      // a slab has 2^this rows, and columns to fill it

  KOKKOS_INLINE_FUNCTION void operator()(const Team& team) const {
    const Crew<workers> crew(team);
    const auto slab = crew.template scratch<Slab>();
    const int cols = a.extent_int(1), patches = patches_before(in_units(cols, side)), sharers = workers / patches;
    const int rows = 1 << row_bits, pitch = rows * runs + 1;
    const Index stride = Index{crew.crews()} * rows;

    // A worker fetches four columns of a row at a time.
    const auto row_of = [&](int worker, int i) { return (worker + i * workers) & (rows - 1); };
    const auto group_of = [&](int worker, int i) { return (worker + i * workers) >> row_bits; };
    typename Crew<workers>::template Own<Worker> own;
    const auto fetch = [&](int worker, Index first) {
#pragma unroll
      for (int i = 0; i < loads / side; ++i) {
        const Index row = first + row_of(worker, i);
        const int col = group_of(worker, i) * side, count = row < rows_of(a) ? cols - col : 0;
        const Real* const from = a.data() + row * row_step(a) + col * col_step(a);
        for (int e = 0; e < side; ++e) own[worker].held[i * side + e] = e < count ? from[e * col_step(a)] : 0;
      }
    };
    typename Crew<workers>::template Own<int> left, right;  // the groups that make a worker's patch
    crew.each([&](int worker) {
      fetch(worker, Index{crew.number()} * rows);
      right[worker] = 0;
      while (patches_before(right[worker] + 1) <= worker % patches) ++right[worker];
      left[worker] = worker % patches - patches_before(right[worker]);
    });
    for (Index first = Index{crew.number()} * rows; first < rows_of(a); first += stride) {
      crew.each([&](int worker) {
#pragma unroll
        for (int i = 0; i < loads / width; ++i) {
          Pack<Real> pack;
          for (int e = 0; e < width; ++e) pack.at[e] = own[worker].held[i * width + e];
          slab(group_of(worker, i / runs) * pitch + i % runs * rows + row_of(worker, i / runs)) = pack;
        }
        fetch(worker, first + stride);
      });
      crew.barrier();
      crew.each([&](int worker) {
        if (worker >= sharers * patches) return;
        for (int top = worker / patches; top < rows; top += longest_run * sharers) {
          Real sums[side][side] = {};
#pragma unroll 2
          for (int row = top; row < lesser(rows, top + longest_run * sharers); row += sharers) {
            Pack<Real> x[runs], y[runs];
            for (int r = 0; r < runs; ++r) {
              x[r] = slab(left[worker] * pitch + r * rows + row);
              y[r] = slab(right[worker] * pitch + r * rows + row);
            }
            for (int j = 0; j < side; ++j) {
              for (int i = 0; i < side; ++i) sums[j][i] += x[i / width].at[i % width] * y[j / width].at[j % width];
            }
          }
          for (int e = 0; e < side * side; ++e) own[worker].totals[e / side][e % side] += sums[e / side][e % side];
        }
      });
      crew.barrier();
    }

    const Scratch<double[side * side][workers]> totals(reinterpret_cast<double*>(slab.data()));
    crew.each([&](int worker) {
      for (int e = 0; e < side * side; ++e) totals(e, worker) = own[worker].totals[e / side][e % side];
    });
    crew.barrier();
    crew.each([&](int worker) {
      for (int item = worker; item < patches * side * side; item += workers) {
        const int e = item / patches, patch = item % patches;
        CompensatedSum sum;
        for (int s = 0; s < sharers; s += 8) {
          sum.add(pairwise_sum<8>([&](int k) { return s + k < sharers ? totals(e, (s + k) * patches + patch) : 0; }));
        }
        partials[(Index{crew.number()} * patches + patch) * side * side + e] = sum.total();
      }
    });
  }
};

/// For CPUs: adds the patch at (top, leftmost) over `count` rows from `first`, with SIMD lanes along the rows. Columns
/// beyond the last repeat it.
template <class Real>
KOKKOS_INLINE_FUNCTION void add_patch(const MatrixView<const Real>& a, Index first, int count, int top, int leftmost,
                                      double* totals) {
  using Lanes = device::Simd<Real>;
  constexpr int width = device::simd_width<Real>, half = side / 2;  // half a patch fits in sixteen registers
  const int whole = row_step(a) == 1 ? count - count % width : 0;
  const auto column = [&](int j) { return &a(first, lesser(Index{j}, cols_of(a) - 1)); };
  const Real* const x[side] = {column(top), column(top + 1), column(top + 2), column(top + 3)};
  for (int j = 0; j < side && leftmost + j < cols_of(a); j += half) {
    const Real* const y[half] = {column(leftmost + j), column(leftmost + j + 1)};
    Lanes sums[half][side] = {};
    for (int row = 0; row < whole; row += width) {
      Lanes left, right[half];
      for (int c = 0; c < half; ++c) memcpy(&right[c], y[c] + row, sizeof left);
      for (int i = 0; i < side; ++i) {
        memcpy(&left, x[i] + row, sizeof left);
        for (int c = 0; c < half; ++c) sums[c][i] += left * right[c];
      }
    }
    for (int e = 0; e < half * side; ++e) {
      Real lanes[width];
      memcpy(lanes, &sums[e / side][e % side], sizeof lanes);
      double sum = pairwise_sum<width>([&](int lane) { return lanes[lane]; });
      for (Index row = whole; row < count; ++row)
        sum += x[e % side][row * row_step(a)] * y[e / side][row * row_step(a)];
      totals[j * side + e] += sum;
    }
  }
}

/// A run's rows stay in the first-level cache for all the patches.
constexpr int simd_run = 2 * longest_run;

template <class Real>
void sum_by_threads(const Stream& stream, MatrixView<const Real> a, Index threads, double* partials) {
  const int groups = in_units(a.extent_int(1), side), entries = patches_before(groups) * side * side;
  for_each(
      stream, narrow_label, threads, KOKKOS_LAMBDA(Index thread) {
        double* const totals = partials + thread * entries;
        for (int e = 0; e < entries; ++e) totals[e] = 0;
        const Index end = rows_of(a) * (thread + 1) / threads;
        for (Index first = rows_of(a) * thread / threads; first < end; first += simd_run) {
          const int count = static_cast<int>(lesser(end - first, simd_run));
          for (int right = 0; right < groups; ++right) {
            for (int j = right * side; first + 2 * simd_run <= end && j < lesser((right + 1) * side, cols_of(a)); ++j) {
              for (Index row = 0; row < simd_run; row += 64 / sizeof(Real))
                device::prefetch(&a(first + simd_run + row, j));
            }
            for (int left = 0; left <= right; ++left) {
              add_patch(a, first, count, left * side, right * side,
                        totals + Index{patches_before(right) + left} * side * side);
            }
          }
        }
      });
}

/// A slab of doubles has 2^this rows.
int slab_row_bits(Index cols) {
  return std::countr_zero<unsigned>(NarrowGram<double>::slab_entries /
                                    std::bit_ceil<unsigned>(std::max<Index>(cols, side)));
}

Index narrow_teams(const Workspace& workspace, Version version) {
  return Index{workspace.multiprocessors()} * (version == Version::for_gpus ? NarrowGram<double>::resident : 1);
}

}  // namespace

bool is_narrow(Index cols, Version version) {
  return version != Version::plain && cols <= tuning::narrow_columns;
}

GramAccuracy narrow_gram_accuracy(Index cols, const Workspace& workspace, Version version) {
  const Index run = version == Version::for_gpus ? Index{1} << slab_row_bits(cols) : simd_run;
  return {narrow_teams(workspace, version) * most_runs * run, (simd_run + most_runs) / 2.0 + 8};
}

template <class Real>
void add_narrow_gram(const Stream& stream, Real alpha, MatrixView<const Real> a, MatrixView<Real> g,
                     const Workspace& workspace, Version version) {
  const Index entries = Index{patches_before(in_units(a.extent_int(1), side))} * side * side;
  const int row_bits = slab_row_bits(cols_of(a)) + (sizeof(Real) == sizeof(float) ? 1 : 0);
  const Index teams = lesser(narrow_teams(workspace, version), in_units(rows_of(a), Index{1} << row_bits));
  double* const partials = workspace.partials().data();
  if (version == Version::for_gpus) {
    launch_crews(stream, narrow_label, teams, NarrowGram<Real>{a, partials, row_bits});
  } else {
    sum_by_threads(stream, a, teams, partials);
  }
  sum_into_first_column<double>(stream, columns_at(partials, entries, teams), workspace);
  for_each_entry(
      stream, narrow_label, g, KOKKOS_LAMBDA(Index i, Index j) {
        const Index patch = patches_before(static_cast<int>(j / side)) + i / side;
        if (i <= j) g(i, j) += static_cast<Real>(alpha * partials[(patch * side + j % side) * side + i % side]);
      });
}

template void add_narrow_gram(const Stream&, float, MatrixView<const float>, MatrixView<float>, const Workspace&,
                              Version);
template void add_narrow_gram(const Stream&, double, MatrixView<const double>, MatrixView<double>, const Workspace&,
                              Version);

}  // namespace tributary::kernels
