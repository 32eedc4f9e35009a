#include <tributary/kernels/logistic.hpp>

#include <algorithm>
#include <utility>

#include <tributary/device/runtime.hpp>
#include <tributary/kernels/logistic_pass.hpp>

namespace tributary::kernels {
namespace {

/// At least 32 rows to a slot keep the sums within a few percent of the data.
Index slots_for(Index block_rows) {
  return std::clamp<Index>(block_rows / 32, 1, Index{most_logistic_teams} * device::properties().multiprocessors);
}

}  // namespace

LogisticSums::LogisticSums(const Stream& stream, Index cols, Index block_rows)
    : partials(uninitialised<Rows<double>>("tributary::logreg::partials", slots_for(block_rows), cols + 2)) {
  stream.zero(partials.data(), partials.size());
}

double LogisticSums::bytes(Index cols, Index block_rows) {
  return 8.0 * slots_for(block_rows) * (cols + 2.0);
}

template <class Real>
void add_logistic(const Stream& stream, MatrixView<const Real> x, ConstVector<Real> y, ConstVector<Real> beta,
                  LogisticSums& running, Version version) {
  constexpr const char* name = "tributary::kernels::add_logistic";
  const Index cols = cols_of(running.partials) - 2, length = rows_of(beta);
  require_length(name, "a row", cols_of(x), cols);
  require_length(name, "beta", length, cols, cols + 1);
  require_length(name, "the label vector", rows_of(y), rows_of(x));
  if (rows_of(x) == 0) return;
  const LogisticPass<Real> pass{x, y, ConstVector<Real>(beta.data() + (length - cols), cols),
                                length > cols ? beta.data() : nullptr, running.partials};
  const auto run = version == Version::plain      ? logistic_plain<Real>
                   : version == Version::for_gpus ? logistic_for_gpus<Real>
                                                  : logistic_for_cpus<Real>;
  running.used = std::max(running.used, run(stream, pass));
}

template <class Real>
void collect_logistic(const Stream& stream, LogisticSums& running, Vector<Real> sums) {
  const auto partials = running.partials;
  const Index width = cols_of(partials), skipped = width - rows_of(sums);
  require_length("tributary::kernels::collect_logistic", "sums", rows_of(sums), width - 1, width);
  const Index used = std::exchange(running.used, 0);
  launch(
      stream, "tributary::logreg::collect", teams(stream, width), KOKKOS_LAMBDA(const Team& team) {
        const Index j = team.league_rank();
        double total = 0;
        const auto slots = Kokkos::TeamThreadRange(team, used);
        Kokkos::parallel_reduce(
            slots, [&](Index slot, double& sum) { sum += partials(slot, j); }, total);
        Kokkos::parallel_for(slots, [&](Index slot) { partials(slot, j) = 0; });
        if (team.team_rank() == 0 && j >= skipped) sums(j - skipped) = static_cast<Real>(total);
      });
}

template <class Real>
void add_rows(const Stream& stream, MatrixView<const Real> others, Vector<Real> sums) {
  require_length("tributary::kernels::add_rows", "sums", rows_of(sums), cols_of(others));
  for_each(
      stream, "tributary::logreg::join", rows_of(others) > 0 ? rows_of(sums) : 0, KOKKOS_LAMBDA(Index j) {
        for (Index i = 0; i < rows_of(others); ++i) sums(j) += others(i, j);
      });
}

#define TRIBUTARY_INSTANTIATE(Real)                                                                       \
  template void add_logistic(const Stream&, MatrixView<const Real>, ConstVector<Real>, ConstVector<Real>, \
                             LogisticSums&, Version);                                                     \
  template void collect_logistic(const Stream&, LogisticSums&, Vector<Real>);                             \
  template void add_rows(const Stream&, MatrixView<const Real>, Vector<Real>)
TRIBUTARY_INSTANTIATE(float);
TRIBUTARY_INSTANTIATE(double);
#undef TRIBUTARY_INSTANTIATE

}  // namespace tributary::kernels
