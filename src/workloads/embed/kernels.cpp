#include <tributary/workloads/embed/kernels.hpp>

#include <algorithm>
#include <cstring>

#include <tributary/device/runtime.hpp>

namespace tributary::embed {
namespace {

constexpr const char* lookup_label = "tributary::embed::lookup";

/// A row to each thread's vector lanes, moved in `Unit`s.
template <class Unit, class Real>
void lookup_by_lanes(const Stream& stream, ConstRows<Real> table, ConstVector<Index> ids, Rows<Real> rows,
                     Memory where) {
  const Index count = ids.extent(0), units = table.extent(1) * sizeof(Real) / sizeof(Unit);
  int lanes = 1;
  while (lanes < units && 2 * lanes <= device::properties().lanes) lanes *= 2;
  const int team_rows = 256 / lanes;
  const Index league = std::min((count + team_rows - 1) / team_rows,
                                where == Memory::device ? count : device::properties().multiprocessors);
  launch(
      stream, lookup_label, Teams(stream.instance().space, league, team_rows, lanes), KOKKOS_LAMBDA(const Team& team) {
        for (Index i = Index{team.league_rank()} * team_rows + team.team_rank(); i - team.team_rank() < count;
             i += league * team_rows) {
          const bool exists = i < count;
          const auto* from = reinterpret_cast<const Unit*>(table.data() + (exists ? ids(i) : 0) * table.stride(0));
          auto* to = reinterpret_cast<Unit*>(rows.data() + i * rows.stride(0));
          // The lanes start on a cache line, so that the host link carries whole lines for a table in pinned memory.
          constexpr std::uintptr_t line = 128;
          const Index lead =
              lanes * sizeof(Unit) < line ? 0 : reinterpret_cast<std::uintptr_t>(from) % line / sizeof(Unit);
          Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, exists ? lead + units : 0), [&](Index j) {
            if (j >= lead) to[j - lead] = from[j - lead];
          });
        }
      });
}

}  // namespace

template <class Real>
void lookup(const Stream& stream, ConstRows<Real> table, ConstVector<Index> ids, Rows<Real> rows, Memory where) {
  const Index width = table.extent(1);
  if (rows.extent(0) != ids.extent(0) || rows.extent(1) != table.extent(1)) {
    throw std::invalid_argument("tributary::embed::lookup: the rows are " + std::to_string(rows.extent(0)) + " x " +
                                std::to_string(rows.extent(1)) + ", not " + std::to_string(ids.extent(0)) + " x " +
                                std::to_string(width));
  }
  if (ids.extent(0) == 0) return;
  if constexpr (runs_on_host) {
    for_each(stream, lookup_label, ids.extent(0), [=](Index i) { std::copy_n(&table(ids(i), 0), width, &rows(i, 0)); });
  } else if (is_packed(table.data(), width, table.stride(0)) && is_packed(rows.data(), width, rows.stride(0))) {
    lookup_by_lanes<Pack<Real>, Real>(stream, table, ids, rows, where);
  } else {
    lookup_by_lanes<Real, Real>(stream, table, ids, rows, where);
  }
}

template <class Real>
void lookup_on_host(const Stream& stream, const Real* table, Index width, const Index* ids, Index count, Real* rows,
                    Index stride) {
  constexpr const char* label = "tributary::embed::host_lookup";
  const auto copy_row = [=](Index i) {
    // One core is bound by the latency of its misses, on both sides. It follows a long row by itself.
    constexpr Index rows_ahead = 2, line = 64 / sizeof(Real), most_lines = 32;
    const Index later = std::min(i + rows_ahead, count - 1), length = std::min(width, most_lines * line);
    for (Index j = 0; j < length; j += line) __builtin_prefetch(table + ids[later] * width + j);
    for (Index j = 0; j < length; j += line) __builtin_prefetch(rows + later * stride + j, 1, 2);
    std::memcpy(rows + i * stride, table + ids[i] * width, width * sizeof(Real));
  };
  if constexpr (runs_on_host) {
    for_each(stream, label, count, copy_row);
  } else {
    using Host = Kokkos::DefaultHostExecutionSpace;
    const device::Operation operation(stream, label);
    Kokkos::parallel_for(label, Kokkos::RangePolicy<Host, Kokkos::IndexType<Index>>(0, count), copy_row);
    compat::fence(Host(), "tributary::embed: the host's rows are copied next");
  }
}

template <class Real>
void generate_table(const Stream& stream, Random random, Index first, Real* elements, Index count) {
  for_each(
      stream, "tributary::embed::generate", count,
      KOKKOS_LAMBDA(Index i) { elements[i] = static_cast<Real>(random.centred(first + i)); });
}

template <class Real>
Linear<Real>::Linear(const Stream& stream, const std::vector<Real>& weights, const std::vector<Real>& bias, Index width)
    : stride_(stride_for(width)), augmented_("tributary::embed::weights", stride_ * std::ssize(bias)) {
  std::vector<Real> host(augmented_.size());
  for (Index h = 0; h < std::ssize(bias); ++h) {
    *std::copy_n(weights.begin() + h * width, width, host.begin() + h * stride_) = bias[h];
  }
  upload(stream, augmented_.data(), host);
}

template <class Real>
Buffer<Real> Linear<Real>::make_rows(const Stream& stream, Index count, Index width, Memory memory) {
  const Index stride = stride_for(width);
  Buffer<Real> rows("tributary::embed::rows", count * stride, memory);
  std::vector<Real> host(rows.size());
  for (Index i = 0; i < count; ++i) host[i * stride + width] = 1;
  upload(stream, rows.data(), host);
  return rows;
}

template <class Real>
void Linear<Real>::apply(linalg::Dense<Real>& dense, const Real* rows, Rows<Real> out) const {
  const Index count = out.extent(0), hidden = out.extent(1);
  if (count == 0) return;
  dense.multiply("tributary::embed::linear", linalg::Op::transpose, 1,
                 linalg::packed(augmented_.data(), stride_, hidden), linalg::packed(rows, stride_, count), 0,
                 {out.data(), hidden, count, static_cast<Index>(out.stride(0))});
}

#define TRIBUTARY_INSTANTIATE(Real)                                                                              \
  template void lookup(const Stream&, ConstRows<Real>, ConstVector<Index>, Rows<Real>, Memory);                  \
  template void lookup_on_host(const Stream&, const Real*, Index, const Index*, Index, std::add_pointer_t<Real>, \
                               Index);                                                                           \
  template void generate_table(const Stream&, Random, Index, std::add_pointer_t<Real>, Index);                   \
  template class Linear<Real>
TRIBUTARY_INSTANTIATE(float);
TRIBUTARY_INSTANTIATE(double);

}  // namespace tributary::embed
