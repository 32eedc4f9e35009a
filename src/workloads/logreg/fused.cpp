#include <tributary/workloads/logreg/fused.hpp>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <tributary/workloads/logreg/pass.hpp>

namespace tributary::logreg {
namespace {

/// At least 32 rows to a slot keep the workspace within a few percent of the data.
Index slots_for(Index block_rows) {
  return std::clamp<Index>(block_rows / 32, 1, most_slots());
}

void require_length(const char* what, Index length, Index least, Index most) {
  if (length >= least && length <= most) return;
  throw std::invalid_argument("tributary::logreg: " + std::string(what) + " has " + std::to_string(length) +
                              " elements, not " + std::to_string(least) +
                              (most > least ? " or " + std::to_string(most) : ""));
}

}  // namespace

template <class Real>
Workspace<Real>::Workspace(const Stream& stream, Index cols, Index block_rows)
    : partials(uninitialised<Rows<double>>("tributary::logreg::partials", slots_for(block_rows), cols + 2)) {
  stream.zero(partials.data(), partials.size());
}

template <class Real>
double Workspace<Real>::bytes(Index cols, Index block_rows) {
  return 8.0 * slots_for(block_rows) * (cols + 2.0);
}

template <class Real>
void accumulate(const Stream& stream, LabelledRows<Real> rows, ConstVector<Real> beta, Workspace<Real>& workspace) {
  const Index cols = static_cast<Index>(workspace.partials.extent(1)) - 2, length = beta.extent(0);
  require_length("a row", rows.cols(), cols, cols);
  require_length("beta", length, cols, cols + 1);
  require_length("the label vector", rows.labels.extent(0), rows.size(), rows.size());
  if (rows.size() == 0) return;
  const Index used = run_pass<Real>(
      stream, {rows.features.data(), rows.labels.data(), beta.data() + (length - cols),
               length > cols ? beta.data() : nullptr, rows.size(), cols, static_cast<Index>(rows.features.stride(0)),
               workspace.partials.data(), static_cast<Index>(workspace.partials.extent(0))});
  workspace.used = std::max(workspace.used, used);
}

template <class Real>
void collect(const Stream& stream, Workspace<Real>& workspace, Vector<Real> sums) {
  const auto partials = workspace.partials;
  const Index width = partials.extent(1), skipped = width - static_cast<Index>(sums.extent(0));
  require_length("sums", sums.extent(0), width - 1, width);
  const Index used = std::exchange(workspace.used, 0);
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

template struct Workspace<float>;
template struct Workspace<double>;
template void accumulate(const Stream&, LabelledRows<float>, ConstVector<float>, Workspace<float>&);
template void accumulate(const Stream&, LabelledRows<double>, ConstVector<double>, Workspace<double>&);
template void collect(const Stream&, Workspace<float>&, Vector<float>);
template void collect(const Stream&, Workspace<double>&, Vector<double>);

}  // namespace tributary::logreg
