#include <tributary/workloads/train/inspect.hpp>

#include <tributary/kernels/crew.hpp>

namespace tributary::train {

void on_host_threads(Index count, const std::function<void(Index)>& task) {
  using Host = Kokkos::DefaultHostExecutionSpace;
  Kokkos::parallel_for("tributary::train::on_host", Kokkos::RangePolicy<Host, Kokkos::IndexType<Index>>(0, count),
                       [&](Index i) { task(i); });
  compat::fence(Host(), "tributary::train: the host's threads are done");
}

template <class Real>
void fill_tables(const Stream& stream, const Model& model, const Split& split, Real* rows) {
  // A host thread takes a run, so that its loop vectorises.
  constexpr Index run = runs_on_host ? 4096 : 1;
  const Index size = split.rows.count * model.width;
  const StartRows start = model.start_rows;
  for (Index table = 0; table < split.tables.count; ++table) {
    const Index first = start.first_of(split.tables.first + table, split.rows.first);
    Real* const to = rows + table * size;
    for_each(
        stream, "tributary::train::restore", kernels::in_units(size, run), KOKKOS_LAMBDA(Index number) {
          const StartRows own = start;  // which no store can change
          const Index end = kernels::lesser((number + 1) * run, size);
          for (Index i = number * run; i < end; ++i) to[i] = own[first + i];
        });
  }
}

template <class Real>
void project_gains(const Stream& stream, const Model& model, const Split& split, const Real* rows, Index table,
                   const double* probe, double* gains) {
  const StartRows start = model.start_rows;
  const Index first = start.first_of(split.tables.first + table, split.rows.first);
  const Real* const own = rows + table * split.rows.count * model.width;
  for_each(
      stream, "tributary::train::project", split.rows.count, KOKKOS_LAMBDA(Index row) {
        double sum = 0;
        for (Index j = 0, i = row * start.width; j < start.width; ++j, ++i) {
          sum += probe[j] * (static_cast<double>(own[i]) - start[first + i]);
        }
        gains[row] = sum;
      });
}

template <class Real>
std::uint64_t digest_of(const Stream& stream, const Real* data, Index count) {
  using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  const Buffer<std::uint64_t> digest("tributary::train::digest", 1);
  const Random hash(0, for_probes);
  reduce(
      stream, "tributary::train::digest", count,
      KOKKOS_LAMBDA(Index i, std::uint64_t & sum) { sum += hash.bits(hash.bits(i) ^ compat::bit_cast<Bits>(data[i])); },
      Scalar<std::uint64_t>(digest.data()));
  return download(stream, digest.data(), 1).front();
}

#define TRIBUTARY_INSPECTIONS(Real)                                                                                   \
  template void fill_tables(const Stream&, const Model&, const Split&, std::add_pointer_t<Real>);                     \
  template void project_gains(const Stream&, const Model&, const Split&, const Real*, Index, const double*, double*); \
  template std::uint64_t digest_of(const Stream&, const Real*, Index)
TRIBUTARY_INSPECTIONS(float);
TRIBUTARY_INSPECTIONS(double);
#undef TRIBUTARY_INSPECTIONS

}  // namespace tributary::train
