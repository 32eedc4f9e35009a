#include <limits>

#include <tributary/device/kernels.hpp>
#include <tributary/linalg/cuda/tridiagonal.hpp>

namespace tributary::linalg::cuda {
namespace {

constexpr int lanes = 32;  // points tried per round, which cut the interval into 33
constexpr int rounds = 11;  // 33^11 exceeds 2^55
constexpr int values_per_team = 4;
constexpr double epsilon = std::numeric_limits<double>::epsilon();
constexpr double infinity = std::numeric_limits<double>::infinity();

/// The eigenvalues below `point` of the matrix times `scale`, whose norm is at most 1: the sign changes in its Sturm
/// sequence. That needs no division. With the squares floored at epsilon^2, a pair of terms shrinks by no more than
/// that in a step, so rescaling every eighth step prevents underflow.
KOKKOS_INLINE_FUNCTION int count_below(const double* diagonal, const double* beside, int order, double scale,
                                       double point) {
  double before = 1, last = diagonal[0] * scale - point;
  int changes = signbit(last) ? 1 : 0;
  const auto step = [&](int i) {
    const double coupling = beside[i - 1] * scale;
    const double next = (diagonal[i] * scale - point) * last - fmax(coupling * coupling, epsilon * epsilon) * before;
    changes += signbit(next) != signbit(last) ? 1 : 0;
    before = last;
    last = next;
  };
  int i = 1;
  for (; i + 8 <= order; i += 8) {
#pragma unroll
    for (int j = 0; j < 8; ++j) step(i + j);
    const double factor = scalbn(1.0, -ilogb(fmax(fabs(before), fabs(last))));
    before *= factor;
    last *= factor;
  }
  for (; i < order; ++i) step(i);
  return changes;
}

}  // namespace

template <class Real>
void bisect(const Stream& stream, const double* diagonal, const double* beside, Index order, Real* values, Index count) {
  const int n = static_cast<int>(order);
  const Teams policy(stream.instance().space, (count + values_per_team - 1) / values_per_team, values_per_team, lanes);
  launch(
      stream, "tributary::linalg::bisect", policy, KOKKOS_LAMBDA(const Team& team) {
        const int which = team.league_rank() * values_per_team + team.team_rank();
        if (which >= count) return;
        double bound = 0;  // Gershgorin's
        Kokkos::parallel_reduce(
            Kokkos::ThreadVectorRange(team, n),
            [&](int i, double& most) {
              const double radius = fabs(diagonal[i]) + (i > 0 ? fabs(beside[i - 1]) : 0) + (i + 1 < n ? fabs(beside[i]) : 0);
              most = fmax(most, radius < infinity ? radius : infinity);
            },
            Kokkos::Max<double>(bound));
        const int exponent = bound > 0 && bound < infinity ? ilogb(bound) + 1 : 0;
        const double scale = scalbn(1.0, -exponent);
        double low = -1, width = 2;
        for (int round = 0; round < rounds; ++round) {
          width /= lanes + 1;
          int passed = 0;
          Kokkos::parallel_reduce(
              Kokkos::ThreadVectorRange(team, lanes),
              [&](int lane, int& sum) {
                sum += count_below(diagonal, beside, n, scale, low + (lane + 1) * width) < n - which ? 1 : 0;
              },
              passed);
          low += passed * width;
        }
        const double value = bound == 0 ? 0 : bound < infinity ? scalbn(low + width / 2, exponent) : nan("");
        Kokkos::single(Kokkos::PerThread(team), [&] { values[which] = static_cast<Real>(value); });
      });
}

template void bisect(const Stream&, const double*, const double*, Index, float*, Index);
template void bisect(const Stream&, const double*, const double*, Index, double*, Index);

}  // namespace tributary::linalg::cuda
