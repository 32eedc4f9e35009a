#pragma once

#include <tributary/device/buffer.hpp>
#include <tributary/kernels/descent.hpp>
#include <tributary/kernels/views.hpp>

/// The sparse half of a training step: sums over bags of rows, and the update of the rows that were used. Each version
/// adds in a fixed order, so it gives the same bits on every run.
namespace tributary::kernels {

using Id = std::int32_t;

/// Equally many bags of `length` ids for each table. An id of no row that is held, such as -1, stands for nothing.
struct Bags {
  ConstRows<Id> ids;  ///< a row to each table, with one bag after another
  Index length = 1;
  Id first_id = 0;  ///< that of each table's first row, where only a run of its rows is held

  Index tables() const { return rows_of(ids); }
  Index count() const { return cols_of(ids) / length; }
};

/// Indexed by table, row and column.
template <class Real>
using Tables = Kokkos::View<Real***, Kokkos::LayoutRight, MemorySpace, Kokkos::MemoryUnmanaged>;

/// Queues the sum of each bag's rows. `pooled` has a row for each bag, with the tables side by side.
template <class Real>
void pool(const Stream& stream, Tables<const Real> tables, const Bags& bags, Rows<Real> pooled,
          Version version = tuned);

/// That a bag holds a row.
struct alignas(8) Use {
  std::uint32_t row, bag;
};

/// Each table's uses in the order of their rows, and within a row in that of their bags; and the memory to sort them.
struct SortedUses {
  static constexpr Index most_room = Index{1} << 30;

  /// For `bag_count` bags of `length` ids into each of `table_count` tables of `row_count` rows.
  SortedUses(Index table_count, Index row_count, Index bag_count, Index length);
  static double bytes(double tables, double room);

  Index tables, height, bags, room;
  Buffer<Use> uses, spare;        ///< `room` for each table
  Buffer<std::uint32_t> counts;   ///< of each table's uses
  Buffer<std::uint32_t> tallies;  ///< of digits
};

/// Queues the sort. Its plain version is also the one for CPUs.
void sort_uses(const Stream& stream, const Bags& bags, const SortedUses& sorted, Version version = tuned);

/// How many numbers `update_rows` needs for parts of sums, with `room` uses of each table.
double partial_sums_for(double tables, Index room, double width);

/// Queues the backward pass of `pool` and the update, as one: each row that was used descends along the sum of its
/// bags' `gradients`, which lie as `pooled` does. Adagrad has one of its squares for each row, which gains the mean
/// square of that sum.
template <class Real>
void update_rows(const Stream& stream, Tables<Real> tables, const SortedUses& sorted, ConstRows<Real> gradients,
                 const Descent<Real>& descent, Vector<Real> partial_sums, Version version = tuned);

}  // namespace tributary::kernels
