#include <limits>

#include <tributary/device/kernels.hpp>
#include <tributary/linalg/cuda/tridiagonal.hpp>

namespace tributary::linalg::cuda {
namespace {

constexpr int lanes = 32;   // points tried per round, which cut the interval into 33
constexpr int rounds = 11;  // 33^11 exceeds 2^55
constexpr int values_per_team = 4;
constexpr double epsilon = std::numeric_limits<double>::epsilon();
constexpr double infinity = std::numeric_limits<double>::infinity();

/// Scales the matrix to a norm below 1 and squares `beside`, whose spare last element receives the factor that undoes
/// the scaling.
void normalise(const Stream& stream, double* diagonal, double* beside, int n) {
  launch(
      stream, "tributary::linalg::normalise", Teams(stream.instance().space, 1, 512), KOKKOS_LAMBDA(const Team& team) {
        const auto rows = Kokkos::TeamThreadRange(team, n);
        double bound = 0;  // Gershgorin's
        Kokkos::parallel_reduce(
            rows,
            [&](int i, double& most) {
              const double radius =
                  fabs(diagonal[i]) + (i > 0 ? fabs(beside[i - 1]) : 0) + (i + 1 < n ? fabs(beside[i]) : 0);
              most = fmax(most, radius < infinity ? radius : infinity);
            },
            Kokkos::Max<double>(bound));
        team.team_barrier();
        const bool is_ordinary = bound > 0 && bound < infinity;
        const double size = is_ordinary ? scalbn(2.0, ilogb(bound)) : bound == 0 ? 0 : nan("");
        Kokkos::parallel_for(rows, [&](int i) {
          diagonal[i] /= size;
          beside[i] = i + 1 == n ? size : fmax((beside[i] / size) * (beside[i] / size), epsilon * epsilon);
        });
      });
}

/// The eigenvalues below `point`: the sign changes in the Sturm sequence, which needs no division. With the squares
/// floored at epsilon^2, a pair of terms shrinks by no more than that in a step, so rescaling every eighth step
/// prevents underflow.
KOKKOS_INLINE_FUNCTION int count_below(const double* diagonal, const double* squares, int order, double point) {
  double before = 1, last = diagonal[0] - point;
  int changes = signbit(last) ? 1 : 0;
  const auto step = [&](int i) {
    const double next = (diagonal[i] - point) * last - squares[i - 1] * before;
    changes += signbit(next) != signbit(last) ? 1 : 0;
    before = last;
    last = next;
  };
  int i = 1;
  for (; i + 8 <= order; i += 8) {
#pragma unroll
    for (int j = 0; j < 8; ++j) step(i + j);
    // The power of two whose exponent is the negative of the larger term's.
    constexpr auto exponent_bits = Index{0x7ff} << 52, twice_bias = Index{2046} << 52;
    const auto larger = Kokkos::bit_cast<Index>(fmax(fabs(before), fabs(last)));
    const auto factor = Kokkos::bit_cast<double>(twice_bias - (larger & exponent_bits));
    before *= factor;
    last *= factor;
  }
  for (; i < order; ++i) step(i);
  return changes;
}

}  // namespace

template <class Real>
void bisect(const Stream& stream, double* diagonal, double* beside, Index order, Real* values, Index count) {
  const int n = static_cast<int>(order);
  const Teams policy(stream.instance().space, (count + values_per_team - 1) / values_per_team, values_per_team, lanes);
  const device::Operation operation(stream, "tributary::linalg::bisect");
  normalise(stream, diagonal, beside, n);
  launch(
      stream, "tributary::linalg::bisect", policy, KOKKOS_LAMBDA(const Team& team) {
        const int which = team.league_rank() * values_per_team + team.team_rank();
        if (which >= count) return;
        double low = -1, width = 2;
        for (int round = 0; round < rounds; ++round) {
          width /= lanes + 1;
          int passed = 0;
          Kokkos::parallel_reduce(
              Kokkos::ThreadVectorRange(team, int{lanes}),
              [&](int lane, int& sum) {
                sum += count_below(diagonal, beside, n, low + (lane + 1) * width) < n - which ? 1 : 0;
              },
              passed);
          low += passed * width;
        }
        Kokkos::single(Kokkos::PerThread(team),
                       [&] { values[which] = static_cast<Real>((low + width / 2) * beside[n - 1]); });
      });
}

template void bisect(const Stream&, double*, double*, Index, float*, Index);
template void bisect(const Stream&, double*, double*, Index, double*, Index);

}  // namespace tributary::linalg::cuda
