// The eigenvalues of a symmetric tridiagonal matrix, by multisection with Sturm counts.
//
// Each Kokkos thread of a team (CUDA block) finds one eigenvalue. In every round, each of its vector lanes counts the
// eigenvalues below two points of the current interval, so the interval shrinks by a factor of 2 lanes + 1.
#include <cmath>
#include <limits>

#include <tributary/device/runtime.hpp>
#include <tributary/kernels/factorise.hpp>
#include <tributary/kernels/factorise/reflector.hpp>
#include <tributary/kernels/factorise/tuning.hpp>
#include <tributary/kernels/team/fixed_team.hpp>

namespace tributary::kernels {
namespace {

constexpr const char* bisect_label = "tributary::kernels::bisect";

/// Scales the matrix to a norm below 1, and squares `off_diagonal`. The unused last element of `off_diagonal` receives
/// the factor that undoes the scaling. That is negated if the diagonal is zero, as it is for singular values, because
/// the counts are then faster.
void normalise(const Stream& stream, Vector<double> diagonal, Vector<double> off_diagonal) {
  namespace math = compat::math;
  constexpr double epsilon = std::numeric_limits<double>::epsilon(), infinity = std::numeric_limits<double>::infinity();
  constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
  const int n = diagonal.extent_int(0);
  launch(
      stream, bisect_label, teams(stream, 1), KOKKOS_LAMBDA(const Team& team) {
        const auto rows = Kokkos::TeamThreadRange(team, n);
        double bound = 0;  // Gershgorin's bound on the eigenvalues
        Kokkos::parallel_reduce(
            rows,
            [&](int i, double& maximum) {
              const double radius = math::fabs(diagonal(i)) + (i > 0 ? math::fabs(off_diagonal(i - 1)) : 0) +
                                    (i + 1 < n ? math::fabs(off_diagonal(i)) : 0);
              maximum = math::fmax(maximum, radius < infinity ? radius : infinity);
            },
            Kokkos::Max<double>(bound));
        int nonzeros = 0;
        Kokkos::parallel_reduce(
            rows, [&](int i, int& count) { count += diagonal(i) == 0 ? 0 : 1; }, nonzeros);
        team.team_barrier();
        const double size = bound == 0 ? 0 : bound < infinity ? 2 / power_of_two_scale(bound) : not_a_number;
        Kokkos::parallel_for(rows, [&](int i) {
          diagonal(i) /= size;
          off_diagonal(i) = i + 1 == n
                                ? (nonzeros > 0 ? size : -size)
                                : math::fmax((off_diagonal(i) / size) * (off_diagonal(i) / size), epsilon * epsilon);
        });
      });
}

/// Counts the eigenvalues below a point as the sign changes in the Sturm sequence, in the form that needs no division.
/// The squared off-diagonal entries are at least epsilon^2, so one step shrinks a pair of terms by at most that factor.
/// Rescaling every eighth step therefore prevents underflow.
class SturmCount {
 public:
  KOKKOS_INLINE_FUNCTION SturmCount(double point, double first_entry)
      : point_(point), last_(first_entry - point), changes_(sign(last_)) {}

  KOKKOS_INLINE_FUNCTION void step(double entry, double square) {
    const double next = (entry - point_) * last_ - square * before_;
    changes_ += sign(next) ^ sign(last_);
    before_ = last_;
    last_ = next;
  }
  KOKKOS_INLINE_FUNCTION void rescale() {
    // A GPU compares the exponents as integers much sooner than the numbers.
    const auto larger = exponent_bits(before_) > exponent_bits(last_) ? exponent_bits(before_) : exponent_bits(last_);
    const double factor = compat::bit_cast<double>(std::uint64_t{0x7fe00000 - larger} << 32);
    before_ *= factor;
    last_ *= factor;
  }
  KOKKOS_INLINE_FUNCTION int below() const { return changes_; }

 private:
  KOKKOS_INLINE_FUNCTION static int sign(double value) {
    return static_cast<int>(compat::bit_cast<std::uint64_t>(value) >> 63);
  }
  KOKKOS_INLINE_FUNCTION static std::uint32_t exponent_bits(double value) {
    return static_cast<std::uint32_t>(compat::bit_cast<std::uint64_t>(value) >> 32) & 0x7ff00000;
  }
  double point_, before_ = 1, last_;
  int changes_;
};

/// How many of the two points `point` and `point + spacing` have fewer than `count` eigenvalues below them. The two are
/// counted together so that they share their loads, which would otherwise limit a GPU.
template <bool HasDiagonal>
KOKKOS_INLINE_FUNCTION int points_below_eigenvalue(const Vector<double>& diagonal, const Vector<double>& squares,
                                                   double point, double spacing, int count) {
  const int order = diagonal.extent_int(0);
  SturmCount low(point, diagonal(0)), high(point + spacing, diagonal(0));
  const double *entry = diagonal.data() + 1, *square = squares.data();
  // Each value is loaded eight steps before it is used.
  double entries[8] = {}, couplings[8] = {};
  for (int j = 0; order > 8 && j < 8; ++j) entries[j] = HasDiagonal ? entry[j] : 0, couplings[j] = square[j];
  for (int remaining = order - 1; remaining >= 8; remaining -= 8, entry += 8, square += 8) {
    const int ahead = remaining >= 16 ? 8 : 0;
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      low.step(entries[j], couplings[j]), high.step(entries[j], couplings[j]);
      entries[j] = HasDiagonal ? entry[ahead + j] : 0, couplings[j] = square[ahead + j];
    }
    low.rescale();
    high.rescale();
  }
  for (int j = 0; j < (order - 1) % 8; ++j) low.step(entry[j], square[j]), high.step(entry[j], square[j]);
  return (low.below() < count ? 1 : 0) + (high.below() < count ? 1 : 0);
}

/// More lanes for each of `values` eigenvalues need fewer rounds but more work, so they pay until the device is full.
int lanes_per_value(Index values) {
  const auto& properties = device::properties();
  const Index busy_lanes =
      Index{tuning::bisect_warps_per_multiprocessor} * properties.multiprocessors * properties.lanes;
  int lanes = properties.lanes;
  while (lanes > 2 && lanes * values > busy_lanes) lanes /= 2;
  return lanes;
}

}  // namespace

template <class Real>
void bisect(const Stream& stream, Vector<double> diagonal, Vector<double> off_diagonal, Vector<Real> values,
            Index concurrent_streams) {
  const int n = diagonal.extent_int(0), count = values.extent_int(0);
  require_length(bisect_label, "off_diagonal", rows_of(off_diagonal), n);
  require_length(bisect_label, "values", count, min(count, n));
  if (count == 0) return;
  const int lanes = lanes_per_value(count * concurrent_streams),
            per_team = runs_on_host ? 1 : tuning::bisect_threads / lanes;
  // Enough rounds to shrink the interval below the rounding error of a double.
  const int rounds = static_cast<int>(std::ceil(55 / std::log2(2 * lanes + 1)));
  const device::Operation operation(stream, bisect_label);
  normalise(stream, diagonal, off_diagonal);
  launch(
      stream, bisect_label, Teams(stream.instance().space, ceil_div(count, per_team), per_team, lanes),
      KOKKOS_LAMBDA(const Team& team) {
        const int value_index = team.league_rank() * per_team + team.team_rank();
        const double signed_size = off_diagonal(n - 1);
        double low = -1, width = 2;
        for (int round = 0; round < rounds; ++round) {
          width /= 2 * lanes + 1;
          int passed = 0;
          Kokkos::parallel_reduce(
              Kokkos::ThreadVectorRange(team, lanes),
              [&](int lane, int& sum) {
                const double point = low + (2 * lane + 1) * width;
                sum += signed_size < 0
                           ? points_below_eigenvalue<false>(diagonal, off_diagonal, point, width, n - value_index)
                           : points_below_eigenvalue<true>(diagonal, off_diagonal, point, width, n - value_index);
              },
              passed);
          low += passed * width;
        }
        Kokkos::single(Kokkos::PerThread(team), [&] {
          if (value_index < count)
            values(value_index) = static_cast<Real>((low + width / 2) * compat::math::fabs(signed_size));
        });
      });
}

template void bisect(const Stream&, Vector<double>, Vector<double>, Vector<float>, Index);
template void bisect(const Stream&, Vector<double>, Vector<double>, Vector<double>, Index);

}  // namespace tributary::kernels
