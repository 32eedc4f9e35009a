#pragma once

#include <tributary/device/buffer.hpp>
#include <tributary/kernels/views.hpp>

/// Rows of a table, by their ids, which must be in range.
namespace tributary::kernels {

/// Queues rows(i, :) = table(ids(i), :). For a table in pinned memory, say so in `where`: the kernel then takes only
/// the few threads that fill the host link, and leaves the device to other streams.
template <class Real>
void lookup(const Stream& stream, MatrixView<const Real> table, ConstVector<Index> ids, MatrixView<Real> rows,
            Memory where = Memory::device);

template <class T>
using HostRows = Kokkos::View<T**, Kokkos::LayoutRight, Kokkos::HostSpace, Kokkos::MemoryUnmanaged>;
using HostIds = Kokkos::View<const Index*, Kokkos::HostSpace, Kokkos::MemoryUnmanaged>;

/// The same in host memory, by the host's threads; beside a GPU, it returns when they are done. `rows` may be wider
/// than the table, and keeps its other columns.
template <class Real>
void lookup_on_host(const Stream& stream, HostRows<const Real> table, HostIds ids, HostRows<Real> rows);

/// A frozen linear layer, laid out once for `lookup_and_layer`.
template <class Real>
struct Layer {
  /// Queues the copies, so the two Views must last until `stream` is ready. `weights` has a row for each element of
  /// `bias`.
  Layer(const Stream& stream, MatrixView<const Real> weights, ConstVector<Real> bias);
  static double bytes(Index width, Index hidden) { return (width + 17.0) * (1.25 * hidden + 64) * sizeof(Real); }

  Index width, hidden;
  Rows<Real> transposed_weights;  ///< with zeros out to whole tiles
  Vector<Real> padded_bias;
};

/// Queues out(i, :) = table(ids(i), :) WT + b as one kernel, which never stores the rows.
template <class Real>
void lookup_and_layer(const Stream& stream, MatrixView<const Real> table, ConstVector<Index> ids,
                      const Layer<Real>& layer, MatrixView<Real> out, Version version = tuned);

}  // namespace tributary::kernels
