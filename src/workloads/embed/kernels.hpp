#pragma once

#include <vector>

#include <tributary/device/kernels.hpp>
#include <tributary/device/random.hpp>
#include <tributary/kernels/lookup.hpp>
#include <tributary/linalg/dense.hpp>

/// The lookups of kernels/lookup.hpp, and layers whose weights come from the host.
namespace tributary::embed {

/// Queues rows(i, :) = table(ids(i), :). The ids must be in range. For a table in pinned memory, say so in `where`: the
/// kernel then takes only the few threads that fill the host link, and leaves the device to other streams.
template <class Real>
void lookup(const Stream& stream, ConstRows<Real> table, ConstVector<Index> ids, Rows<Real> rows,
            Memory where = Memory::device);

/// The same in host memory, by the host's threads; beside a GPU, it returns when they are done.
template <class Real>
void lookup_on_host(const Stream& stream, const Real* table, Index width, const Index* ids, Index count, Real* rows,
                    Index stride);

/// Queues the generated table's elements from number `first`.
template <class Real>
void generate_table(const Stream& stream, Random random, Index first, Real* elements, Index count);

/// out = rows WT + b as one product. Each row is followed by a 1, and W by b, which saves a pass over the output.
template <class Real>
class Linear {
 public:
  /// `weights` has a row of `width` for each element of `bias`.
  Linear(const Stream& stream, const std::vector<Real>& weights, const std::vector<Real>& bias, Index width);

  /// The distance between rows: room for the 1, rounded up to keep them aligned.
  static Index stride_for(Index width) { return (width + 4) / 4 * 4; }

  /// Memory for `count` rows, with what follows each already in place.
  static Buffer<Real> make_rows(const Stream& stream, Index count, Index width, Memory memory = Memory::device);

  /// Queues the layer on the stream of `dense`, for rows in memory from `make_rows`.
  void apply(linalg::Dense<Real>& dense, const Real* rows, Rows<Real> out) const;

 private:
  Index stride_, hidden_;
  Buffer<Real> augmented_;
};

/// The same `weights` and `bias`, for kernels::lookup_and_layer.
template <class Real>
kernels::Layer<Real> upload_layer(const Stream& stream, const std::vector<Real>& weights, const std::vector<Real>& bias,
                                  Index width);

/// Lookup and layer as one kernel: the rows go from the table to scratch memory, and are never stored.
class FusedLinear {
 public:
  /// Whether it is faster here than a lookup and a product. It is right anywhere.
  static bool suits(Index /*width*/, Index /*hidden*/) { return !runs_on_host; }
  static double bytes(Index width, Index hidden) { return 2 * kernels::Layer<float>::bytes(width, hidden); }

  FusedLinear(const Stream& stream, const std::vector<float>& weights, const std::vector<float>& bias, Index width)
      : layer_(upload_layer(stream, weights, bias, width)) {}

  /// Queues out(i, :) = table(ids(i), :) WT + b.
  void apply(const Stream& stream, ConstRows<float> table, ConstVector<Index> ids, Rows<float> out) const {
    kernels::lookup_and_layer<float>(stream, table, ids, layer_, out);
  }

 private:
  kernels::Layer<float> layer_;
};

}  // namespace tributary::embed
