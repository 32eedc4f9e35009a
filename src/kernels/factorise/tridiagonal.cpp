// Householder reduction of a symmetric matrix to tridiagonal form, or of any other to bidiagonal form, followed by
// bisection.
//
// Kokkos has no barrier between teams (CUDA blocks), so each reflector is one launch, which reads and writes the
// trailing matrix once. A team updates a few columns, and its threads divide the rows between them. The time is all
// launch latency, so both precisions work on a copy in double.
#include <tributary/kernels/elementwise.hpp>
#include <tributary/kernels/factorise.hpp>
#include <tributary/kernels/factorise/band.hpp>
#include <tributary/kernels/factorise/eigenvectors.hpp>
#include <tributary/kernels/factorise/reflector.hpp>
#include <tributary/kernels/factorise/tuning.hpp>
#include <tributary/kernels/team/early_teams.hpp>
#include <tributary/kernels/team/for_each_entry.hpp>

namespace tributary::kernels {
namespace {

/// One step for GPUs, in one pass. Each team takes `group` of the columns after the first. Every team also recomputes
/// the updated first column, which gives the reflector, and no team writes it.
template <bool Symmetric>
struct BandStep : BandTask {
  static constexpr int threads = tuning::band_threads, resident = tuning::band_resident, group = tuning::band_columns;
  static constexpr int batch = tuning::band_rows_in_flight / threads;  // the rows that a thread loads at once
  using Sums = TeamSums<threads, group + 1>;
  static constexpr int scratch_bytes =
      scratch_for<typename Sums::Shape, typename TeamSums<threads, 1>::Shape, double[2][group + 1]>;

  /// The elements of the previous reflection's u and p that belong to one row or column.
  struct Coefficients {
    double u, p;
  };
  KOKKOS_FORCEINLINE_FUNCTION Coefficients col_coefficients(int j) const {
    return {previous.u[j], Symmetric ? previous.p[j] : 0};
  }
  KOKKOS_FORCEINLINE_FUNCTION Coefficients row_coefficients(int i) const {
    return Symmetric ? col_coefficients(i + 1) : Coefficients{0, previous.p[i]};
  }
  KOKKOS_FORCEINLINE_FUNCTION static double updated(double entry, Coefficients row, Coefficients col, double shift) {
    return entry - (Symmetric ? row.u * (col.p - shift * col.u) + (row.p - shift * row.u) * col.u : row.p * col.u);
  }

  struct Thread {
    double entries[batch][group + 1], products[group + 1] = {};
    Coefficients row[batch];
  };

  /// The scalar tau/2 pT u of the previous step.
  KOKKOS_INLINE_FUNCTION double find_shift(const FixedTeam<threads>& team, const TeamSums<threads, 1>& sums) const {
    team.for_each_thread([&](int thread) {
      const int cols = a.extent_int(1);
      double sum = 0;
      for (int top = thread; top < cols; top += batch * threads) {
        sum += pairwise_sum<batch>(
            [&](int b) { return top + b * threads < cols ? previous.dot_terms[top + b * threads] : 0; });
      }
      sums.set(0, thread, sum);
    });
    sums.add_up(team);
    return sums[0];
  }

  KOKKOS_INLINE_FUNCTION void operator()(const Team& member) const {
    const FixedTeam<threads> team(member);
    const Sums sums(team);
    const TeamSums<threads, 1> shift_sums(team);
    // edges(0, slot) is row 0 of the column in that slot. edges(1, k) is row `first` + k of the first column.
    const auto edges = team.template scratch<double[2][group + 1]>();
    const int rows = a.extent_int(0), cols = a.extent_int(1), first = team.league_rank() * group;
    // Slot 0 is the first column. Slots past the last column also read the first column, and are not stored.
    const auto column = [&](int slot) { return slot > 0 && first + slot < cols ? first + slot : 0; };
    // In this order only one later step is waiting at a time, which leaves room on the device for other streams.
    device::wait_for_earlier_kernels();
    device::release_next_kernel();
    Coefficients col[group + 1];
    for (int slot = 0; slot <= group; ++slot) col[slot] = col_coefficients(column(slot));
    // Offsets within the matrix fit in 32 bits, which halves a step's instructions.
    const unsigned row_pitch = Symmetric ? 1 : row_stride(a), col_pitch = col_stride(a);
    const auto at = [&](int i, int slot) -> double& { return a.data()[i * row_pitch + column(slot) * col_pitch]; };
    const double diagonal_entry = Symmetric ? *(a.data() - row_stride(a)) : 0;  // just above `a`

    typename FixedTeam<threads>::template PerThread<Thread> state;
    double shift = 0;
    for (int top = 0; top == 0 || top < rows; top += batch * threads) {
      team.for_each_thread([&](int thread) {
#pragma unroll
        for (int b = 0; b < batch; ++b) {
          const int i = top + b * threads + thread;
          if (i >= rows) continue;
          state[thread].row[b] = row_coefficients(i);
          for (int slot = 0; slot <= group; ++slot) state[thread].entries[b][slot] = at(i, slot);
        }
      });
      if (Symmetric && top == 0) shift = find_shift(team, shift_sums);  // here, to overlap with the loads above
      team.for_each_thread([&](int thread) {
        Thread& mine = state[thread];
#pragma unroll
        for (int b = 0; b < batch; ++b) {
          const int i = top + b * threads + thread;
          if (i >= rows) continue;
          const double x = updated(mine.entries[b][0], mine.row[b], col[0], shift);
          if (i >= first && i < first + group) edges(1, i - first) = x;
          for (int slot = 0; slot <= group; ++slot) {
            const double entry = slot == 0 ? x : updated(mine.entries[b][slot], mine.row[b], col[slot], shift);
            if (column(slot) > 0) at(i, slot) = entry;
            if (i == 0) edges(0, slot) = entry;
            mine.products[slot] += i == 0 ? 0 : x * entry;
          }
        }
      });
    }
    team.for_each_thread([&](int thread) {
      for (int slot = 0; slot <= group; ++slot) sums.set(slot, thread, state[thread].products[slot]);
      if (Symmetric && first + thread == 0) *diagonal = updated(diagonal_entry, col[0], col[0], shift);
    });
    sums.add_up(team);

    team.for_each_thread([&](int thread) {
      const int i = first + thread;
      if (thread >= group || i >= rows) return;
      const Reflector reflector(edges(0, 0), sums[0]);
      const double u = i == 0 ? 1 : reflector.scale * edges(1, thread);
      const double p = reflector.tau * (edges(0, thread + 1) + reflector.scale * sums[thread + 1]);
      next.u[i] = u;
      next.p[i] = p;
      if (Symmetric) next.dot_terms[i] = reflector.tau / 2 * p * u;
      if (i == 0) *off_diagonal = reflector.beta;
      if (!Symmetric || kept_u == nullptr) return;
      kept_u[i] = u;
      if (i == 0) *kept_tau = reflector.tau;
    });
  }
};

/// The layout of the workspace for a matrix of order n.
struct BandMemory {
  BandMemory(double* memory, Index n)
      : vectors(memory + n * n),
        order(n),
        matrix(columns_at(memory, n, n)),
        diagonal(vectors + 6 * n),
        off_diagonal(diagonal + 2 * n) {}

  Reflection reflection(Index step) const {
    double* const first = vectors + step % 2 * 3 * order;
    return {first, first + order, first + 2 * order};
  }
  double* magnitude() const { return off_diagonal + 2 * order; }

  double* vectors;
  Index order;
  MatrixView<double> matrix;
  double *diagonal, *off_diagonal;  // each with room for 2 n
};

/// Copies `a`, scaled so that its entries can be squared without overflow, and zeroes the first reflection and the
/// band.
template <class Real>
void load_scaled(const Stream& stream, const char* label, MatrixView<const Real> a, Part part,
                 const BandMemory& bands) {
  const Scalar<Real> magnitude(reinterpret_cast<Real*>(bands.magnitude()));
  const auto matrix = bands.matrix;
  largest_magnitude<Real>(stream, a, magnitude, part);
  for_each_entry(
      stream, label, matrix, KOKKOS_LAMBDA(Index i, Index j) {
        matrix(i, j) = (part == Part::symmetric && i > j ? a(j, i) : a(i, j)) * power_of_two_scale(magnitude());
      });
  stream.zero(bands.vectors, 10 * bands.order);
}

template <class Real>
void undo_scaling(const Stream& stream, const char* label, const BandMemory& bands, Vector<Real> values) {
  const Scalar<Real> magnitude(reinterpret_cast<Real*>(bands.magnitude()));
  for_each(
      stream, label, rows_of(values),
      KOKKOS_LAMBDA(Index i) { values(i) = static_cast<Real>(values(i) / power_of_two_scale(magnitude())); });
}

template <bool Symmetric>
void queue_for_gpus(const Stream& stream, const char* label, const BandTask& task, int multiprocessors) {
  using Step = BandStep<Symmetric>;
  const Index teams = std::max<Index>(ceil_div(rows_of(task.a), Step::group), 1);
  // On an H200 an early launch saves a tenth of a step's time, but costs as much if teams must share multiprocessors.
  if (teams <= multiprocessors) return launch_teams_early(stream, label, teams, Step{task});
  launch_teams(stream, label, teams, Step{task});
}

}  // namespace

/// For singular values, the two diagonals of the bidiagonal form are interleaved as the off-diagonal of a tridiagonal
/// matrix with a zero diagonal. The eigenvalues of that matrix are plus and minus the singular values.
template <class Real>
void spectrum(const Stream& stream, MatrixView<const Real> a, bool is_symmetric, Vector<Real> values,
              const Workspace& workspace, Version version) {
  const char* const label = is_symmetric ? "tributary::kernels::eigenvalues" : "tributary::kernels::singular_values";
  const Index n = cols_of(a);
  require_shape(label, is_symmetric ? "g" : "a", a, n, n);
  require_length(label, "values", rows_of(values), n);
  if (n == 0) return;
  const BandMemory bands(workspace.spectrum_memory(label, n), n);
  const device::Operation operation(stream, label);
  load_scaled(stream, label, a, is_symmetric ? Part::symmetric : Part::all, bands);
  const bool use_simd = version == Version::for_cpus;
  const auto queue_steps = [&] {
    auto rest = bands.matrix;
    for (Index step = 0; step < (is_symmetric ? n : 2 * n - 1); ++step) {
      if (is_symmetric) rest = corner(bands.matrix, step + 1, step);
      const BandTask task{rest, bands.reflection(step), bands.reflection(step + 1), bands.diagonal + step,
                          bands.off_diagonal + step};
      if (use_simd) {
        band_step_simd(stream, label, task, is_symmetric, workspace.multiprocessors());
      } else {
        (is_symmetric ? queue_for_gpus<true> : queue_for_gpus<false>)(stream, label, task, workspace.multiprocessors());
      }
      rest = transposed(corner(rest, 0, 1));
    }
  };
  // The version for CPUs is never captured as a graph. It is in another file, and on CUDA the first launch from a file
  // makes Kokkos copy to the device, which a capture does not allow.
  use_simd ? queue_steps() : workspace.replay(stream, label, 2 * n + (is_symmetric ? 1 : 0), queue_steps);
  const Index length = is_symmetric ? n : 2 * n;
  bisect<Real>(stream, Vector<double>(bands.diagonal, length), Vector<double>(bands.off_diagonal, length), values);
  undo_scaling(stream, label, bands, values);
}

template <class Real>
void eigenvectors(const Stream& stream, MatrixView<const Real> g, Vector<Real> values, MatrixView<Real> v,
                  const Workspace& workspace) {
  constexpr const char* label = "tributary::kernels::eigenvectors";
  const Index n = cols_of(g);
  require_shape(label, "g", g, n, n);
  require_shape(label, "v", v, n, n);
  require_length(label, "values", rows_of(values), n);
  if (n == 0) return;
  const BandMemory bands(workspace.spectrum_memory(label, n), n);
  double* const squares = workspace.eigenvector_memory(label);
  const TridiagonalForm form{n, bands.diagonal, bands.off_diagonal, squares, bands.diagonal + n};
  const device::Operation operation(stream, label);
  load_scaled(stream, label, g, Part::symmetric, bands);
  workspace.replay(stream, label, -n, [&] {
    for (Index step = 0; step < n; ++step) {
      const BandTask task{corner(bands.matrix, step + 1, step),
                          bands.reflection(step),
                          bands.reflection(step + 1),
                          form.diagonal + step,
                          form.off_diagonal + step,
                          form.reflectors + step * (n + 1) + 1,
                          form.tau + step};
      queue_for_gpus<true>(stream, label, task, workspace.multiprocessors());
    }
  });
  eigenvectors<Real>(stream, form, values, v,
                     {{bands.matrix.data(), squares + n * n, squares + 2 * n * n}, squares + 3 * n * n}, workspace);
  undo_scaling(stream, label, bands, values);
}

template <class Real>
void eigenvalues(const Stream& stream, MatrixView<const Real> g, Vector<Real> values, const Workspace& workspace) {
  spectrum(stream, g, true, values, workspace, tuned);
}

template <class Real>
void singular_values(const Stream& stream, MatrixView<const Real> a, Vector<Real> values, const Workspace& workspace) {
  spectrum(stream, a, false, values, workspace, tuned);
}

template void spectrum(const Stream&, MatrixView<const float>, bool, Vector<float>, const Workspace&, Version);
template void spectrum(const Stream&, MatrixView<const double>, bool, Vector<double>, const Workspace&, Version);
template void eigenvalues(const Stream&, MatrixView<const float>, Vector<float>, const Workspace&);
template void eigenvalues(const Stream&, MatrixView<const double>, Vector<double>, const Workspace&);
template void eigenvectors(const Stream&, MatrixView<const float>, Vector<float>, MatrixView<float>, const Workspace&);
template void eigenvectors(const Stream&, MatrixView<const double>, Vector<double>, MatrixView<double>,
                           const Workspace&);
template void singular_values(const Stream&, MatrixView<const float>, Vector<float>, const Workspace&);
template void singular_values(const Stream&, MatrixView<const double>, Vector<double>, const Workspace&);

}  // namespace tributary::kernels
