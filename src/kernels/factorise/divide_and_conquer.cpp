// The eigenvectors of a symmetric tridiagonal matrix, by Cuppen's divide and conquer, entirely on the device.
//
// The matrix is torn into blocks of one entry, which are then merged in pairs, level by level. All merges of a level
// share each launch. A merge finds the eigenvectors of D + rho z zT, where D holds the eigenvalues of the two halves,
// and z the rows of their eigenvectors next to the tear. Its eigenvalues are the roots of the secular equation
// 1 + rho sum(z_i^2 / (d_i - lambda)) = 0, one between each two poles d_i.
#include <limits>

#include <tributary/device/runtime.hpp>
#include <tributary/kernels/factorise/eigenvectors.hpp>
#include <tributary/kernels/factorise/reflector.hpp>
#include <tributary/kernels/factorise/tuning.hpp>
#include <tributary/kernels/product.hpp>
#include <tributary/kernels/team/for_each_entry.hpp>

namespace tributary::kernels {
namespace {

constexpr const char* merge_label = "tributary::kernels::divide_and_conquer";

/// Deflation changes the matrix by at most this. Its largest entry is scaled to between 1 and 2.
constexpr double deflation_tolerance = 2 * std::numeric_limits<double>::epsilon();

/// An eigenvalue of one half, with its element of z and the column of its eigenvector.
struct Pole {
  double value, weight;
  int column;
  int padding = 0;  // or compute-sanitizer's initcheck would report every copy of a pole
};

/// An eigenvalue, as an offset from the nearest pole. That keeps its distance from every pole accurate.
struct Root {
  double origin, offset;

  KOKKOS_INLINE_FUNCTION double minus(double pole) const { return (origin - pole) + offset; }
};

struct Rotation {
  double cosine, sine;
  int first, second;
};

/// Of one merge: the poles that were not deflated, and the rotations that deflation needs.
struct Counts {
  int kept, rotations;
};

/// The merges of blocks of `width / 2` into blocks of `width`. A merge uses the elements of each array that have the
/// indices of its block.
struct Level {
  Level(const TridiagonalForm& form, const EigenvectorMemory& memory)
      : n(static_cast<int>(form.order)),
        off_diagonal(form.off_diagonal),
        values(memory.vectors),
        weights(values + n),
        sorted(reinterpret_cast<Pole*>(weights + n)),
        poles(sorted + n),
        roots(reinterpret_cast<Root*>(poles + n)),
        rotations(reinterpret_cast<Rotation*>(roots + n)),
        counts(reinterpret_cast<Counts*>(rotations + n)) {
    static_assert(2 * sizeof(double) + 2 * sizeof(Pole) + sizeof(Root) + sizeof(Rotation) + sizeof(Counts) ==
                  tuning::merge_vectors * sizeof(double));
  }

  KOKKOS_INLINE_FUNCTION int first_of(Index i) const { return static_cast<int>(i) / width * width; }
  KOKKOS_INLINE_FUNCTION int end_of(int first) const { return min(first + width, n); }
  KOKKOS_INLINE_FUNCTION int kept_end_of(int first) const { return first + counts[first].kept; }
  /// The off-diagonal entry that was torn out. The last block may have no partner.
  KOKKOS_INLINE_FUNCTION double coupling(int first) const {
    return first + width / 2 < n ? off_diagonal[first + width / 2 - 1] : 0;
  }

  int n, width = 1;
  double *off_diagonal, *values, *weights;
  Pole *sorted, *poles;  // `poles` has those that were kept, ascending, and then those that were deflated
  Root* roots;
  Rotation* rotations;
  Counts* counts;
};

/// Queues `kernel(team, i)` for every i below `count`, with a warp's vector lanes for each.
template <class Kernel>
void for_each_with_lanes(const Stream& stream, int count, const Kernel& kernel) {
  const int lanes = device::properties().lanes, per_team = runs_on_host ? 1 : tuning::merge_threads / lanes;
  launch(
      stream, merge_label, Teams(stream.instance().space, ceil_div(count, per_team), per_team, lanes),
      KOKKOS_LAMBDA(const Team& team) {
        const int i = team.league_rank() * per_team + team.team_rank();
        if (i < count) kernel(team, i);
      });
}

template <class Term>
KOKKOS_INLINE_FUNCTION double sum_over_lanes(const Team& team, int first, int end, const Term& term) {
  double sum = 0;
  Kokkos::parallel_reduce(
      Kokkos::ThreadVectorRange(team, end - first), [&](int i, double& part) { part += term(first + i); }, sum);
  return sum;
}

/// The place of values[i] among values[first] to values[end - 1], in ascending order.
KOKKOS_INLINE_FUNCTION int rank_of(const Team& team, const double* values, int first, int end, int i) {
  return static_cast<int>(sum_over_lanes(
      team, first, end, [&](int j) { return values[j] < values[i] || (values[j] == values[i] && j < i) ? 1 : 0; }));
}

/// Scales the matrix, and tears it. The last element of `off_diagonal` receives the factor that undoes the scaling. A
/// matrix that is not finite becomes zero, so that sorting works, and that factor becomes NaN.
void tear(const Stream& stream, const double* diagonal, const Level& level) {
  namespace math = compat::math;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
  launch(
      stream, merge_label, teams(stream, 1), KOKKOS_LAMBDA(const Team& team) {
        const int n = level.n;
        const auto rows = Kokkos::TeamThreadRange(team, n);
        const auto coupling = [&](int i) { return i >= 0 && i + 1 < n ? math::fabs(level.off_diagonal[i]) : 0; };
        double largest = 0;
        Kokkos::parallel_reduce(
            rows,
            [&](int i, double& maximum) {
              const bool is_finite = math::fabs(diagonal[i]) < infinity && coupling(i) < infinity;
              maximum = math::fmax(maximum, is_finite ? math::fmax(math::fabs(diagonal[i]), coupling(i)) : infinity);
            },
            Kokkos::Max<double>(largest));
        const double scale = power_of_two_scale(largest);
        const auto scaled = [&](double value) { return largest < infinity ? scale * value : 0; };
        Kokkos::parallel_for(rows, [&](int i) {
          level.values[i] = scaled(diagonal[i]) - scaled(coupling(i - 1)) - scaled(coupling(i));
        });
        team.team_barrier();
        Kokkos::parallel_for(rows, [&](int i) {
          level.off_diagonal[i] = i + 1 < n            ? scaled(level.off_diagonal[i])
                                  : largest < infinity ? 1 / scale
                                                       : not_a_number;
        });
      });
}

void sort_poles(const Stream& stream, const Level& level, MatrixView<const double> q) {
  for_each_with_lanes(
      stream, level.n, KOKKOS_LAMBDA(const Team& team, int i) {
        const int first = level.first_of(i), middle = min(first + level.width / 2, level.n);
        const int place = first + rank_of(team, level.values, first, level.end_of(first), i);
        const double weight = i < middle ? q(middle - 1, i) : level.coupling(first) < 0 ? -q(middle, i) : q(middle, i);
        Kokkos::single(Kokkos::PerThread(team), [&] { level.sorted[place] = {level.values[i], weight, i}; });
      });
}

/// A pole whose weight is negligible is already an eigenvalue. Of two poles that are nearly equal, a rotation gives all
/// the weight to the second. Each decision depends on the one before, so one thread scans a whole merge.
void deflate(const Stream& stream, const Level& level) {
  for_each(
      stream, merge_label, ceil_div(level.n, level.width), KOKKOS_LAMBDA(Index merge) {
        const int first = static_cast<int>(merge) * level.width, end = level.end_of(first);
        const double rho = compat::math::fabs(level.coupling(first));
        int kept = first, deflated = end, rotations = first;
        Pole previous{0, 0, -1}, next = level.sorted[first];
        for (int i = first; i < end; ++i) {
          Pole pole = next;
          next = level.sorted[min(i + 1, end - 1)];
          if (rho * compat::math::fabs(pole.weight) <= deflation_tolerance) {
            level.poles[--deflated] = pole;
            continue;
          }
          const double gap = pole.value - previous.value;
          const double squares = pole.weight * pole.weight + previous.weight * previous.weight;
          if (previous.column >= 0 &&
              compat::math::fabs(gap * pole.weight * previous.weight) <= deflation_tolerance * squares) {
            const double length = compat::math::sqrt(squares), sine = -previous.weight / length;
            level.rotations[rotations++] = {pole.weight / length, sine, previous.column, pole.column};
            level.poles[--deflated] = {previous.value + gap * sine * sine, 0, previous.column};
            pole = {pole.value - gap * sine * sine, length, pole.column};
          } else if (previous.column >= 0) {
            level.poles[kept++] = previous;
          }
          previous = pole;
        }
        if (previous.column >= 0) level.poles[kept++] = previous;
        level.counts[first] = {kept - first, rotations - first};
      });
}

void rotate_columns(const Stream& stream, const Level& level, MatrixView<double> q) {
  for_each(
      stream, merge_label, level.n, KOKKOS_LAMBDA(Index row) {
        const int first = level.first_of(row);
        for (int i = first; i < first + level.counts[first].rotations; ++i) {
          const Rotation rotation = level.rotations[i];
          const double left = q(row, rotation.first), right = q(row, rotation.second);
          q(row, rotation.first) = rotation.cosine * left + rotation.sine * right;
          q(row, rotation.second) = rotation.cosine * right - rotation.sine * left;
        }
      });
}

/// Bisects the bits of each root's offset, which cannot fail to converge, and gives even a tiny offset to full
/// precision.
void find_roots(const Stream& stream, const Level& level) {
  constexpr double least_offset = 0x1p-250;  // deflation keeps every offset far above this
  for_each_with_lanes(
      stream, level.n, KOKKOS_LAMBDA(const Team& team, int j) {
        const int first = level.first_of(j), end = level.kept_end_of(first);
        const double rho = compat::math::fabs(level.coupling(first));
        const auto secular = [&](Root at) {
          return 1 - rho * sum_over_lanes(team, first, end, [&](int i) {
                       return level.poles[i].weight * level.poles[i].weight / at.minus(level.poles[i].value);
                     });
        };
        Root root{level.poles[j].value, 0};
        if (j < end) {
          // The squared weights add up to 2, so the last root is within 2 rho of its pole.
          const double reach = j + 1 < end ? (level.poles[j + 1].value - root.origin) / 2 : 4 * rho;
          const double sign = j + 1 == end || secular({root.origin, reach}) > 0 ? 1 : -1;
          if (sign < 0) root.origin = level.poles[j + 1].value;
          Index low = compat::bit_cast<Index>(double{least_offset}), high = compat::bit_cast<Index>(reach);
          while (high - low > 1) {
            const Index middle = low + (high - low) / 2;
            (sign * secular({root.origin, sign * compat::bit_cast<double>(middle)}) > 0 ? high : low) = middle;
          }
          root.offset = sign * compat::bit_cast<double>(high);
        }
        Kokkos::single(Kokkos::PerThread(team), [&] {
          level.roots[j] = root;
          level.values[j] = root.origin + root.offset;
        });
      });
}

/// Finds the weights for which the computed roots are exact, up to a common factor, by Loewner's formula. Gu and
/// Eisenstat showed that eigenvectors from those are orthogonal, however close the roots are.
void recompute_weights(const Stream& stream, const Level& level) {
  for_each_with_lanes(
      stream, level.n, KOKKOS_LAMBDA(const Team& team, int i) {
        const int first = level.first_of(i), end = level.kept_end_of(first);
        if (i >= end) return;
        const Pole pole = level.poles[i];
        double square = 1;
        Kokkos::parallel_reduce(
            Kokkos::ThreadVectorRange(team, end - first),
            [&](int at, double& product) {
              const int j = first + at;
              product *= level.roots[j].minus(pole.value) / (j == i ? 1 : level.poles[j].value - pole.value);
            },
            Kokkos::Prod<double>(square));
        Kokkos::single(Kokkos::PerThread(team),
                       [&] { level.weights[i] = (pole.weight < 0 ? -1 : 1) * compat::math::sqrt(square); });
      });
}

/// Writes the eigenvectors of each D + rho z zT to a diagonal block of `s`, with their rows in the order of Q's
/// columns.
void form_vectors(const Stream& stream, const Level& level, MatrixView<double> s) {
  for_each_with_lanes(
      stream, level.n, KOKKOS_LAMBDA(const Team& team, int j) {
        const int first = level.first_of(j), end = level.kept_end_of(first);
        const Root root = level.roots[j];
        const auto element = [&](int i) { return level.weights[i] / root.minus(level.poles[i].value); };
        const double length = j < end ? compat::math::sqrt(sum_over_lanes(team, first, end,
                                                                          [&](int i) {
                                                                            const double value = element(i);
                                                                            return value * value;
                                                                          }))
                                      : 1;
        Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, level.end_of(first) - first), [&](int at) {
          const int i = first + at;
          s(level.poles[i].column, j) = i < end && j < end ? element(i) / length : i == j ? 1 : 0;
        });
      });
}

/// Multiplies the diagonal blocks of `q` and `s`.
void multiply_blocks(const Stream& stream, const Level& level, MatrixView<const double> q, MatrixView<const double> s,
                     MatrixView<double> product, const Workspace& workspace) {
  if (level.width >= tuning::merge_min_product_width) {
    for (int first = 0; first < level.n; first += level.width) {
      const auto own = [&, size = level.end_of(first) - first](auto a) { return block(a, first, size, first, size); };
      multiply<double>(stream, 1, own(q), own(s), 0, own(product), workspace);
    }
    return;
  }
  for_each(
      stream, merge_label, Index{level.n} * level.width, KOKKOS_LAMBDA(Index item) {
        const int j = static_cast<int>(item) / level.width, first = level.first_of(j), end = level.end_of(first);
        const int i = first + static_cast<int>(item) % level.width;
        if (i >= end) return;
        double sum = 0;
        for (int k = first; k < end; ++k) sum += q(i, k) * s(k, j);
        product(i, j) = sum;
      });
}

void set_to_identity(const Stream& stream, MatrixView<double> q, MatrixView<double> other) {
  for_each_entry(
      stream, merge_label, q, KOKKOS_LAMBDA(Index i, Index j) { q(i, j) = other(i, j) = i == j ? 1 : 0; });
}

void sort_descending(const Stream& stream, const Level& level, MatrixView<const double> q, double* values,
                     MatrixView<double> vectors) {
  for_each_with_lanes(
      stream, level.n, KOKKOS_LAMBDA(const Team& team, int j) {
        const int n = level.n, place = n - 1 - rank_of(team, level.values, 0, n, j);
        Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, n), [&](int i) { vectors(i, place) = q(i, j); });
        Kokkos::single(Kokkos::PerThread(team), [&] { values[place] = level.values[j] * level.off_diagonal[n - 1]; });
      });
}

}  // namespace

void divide_and_conquer(const Stream& stream, const TridiagonalForm& form, const EigenvectorMemory& memory,
                        const Workspace& workspace) {
  const device::Operation operation(stream, merge_label);
  const auto square = [&](int i) { return columns_at(memory.squares[i], form.order, form.order); };
  auto s = square(0), q = square(1), next_q = square(2);
  Level level(form, memory);
  tear(stream, form.diagonal, level);
  set_to_identity(stream, q, next_q);
  while (level.width < level.n) {
    level.width *= 2;
    sort_poles(stream, level, q);
    deflate(stream, level);
    rotate_columns(stream, level, q);
    find_roots(stream, level);
    recompute_weights(stream, level);
    form_vectors(stream, level, s);
    multiply_blocks(stream, level, q, s, next_q, workspace);
    std::swap(q, next_q);
  }
  sort_descending(stream, level, q, form.diagonal, s);
}

}  // namespace tributary::kernels
