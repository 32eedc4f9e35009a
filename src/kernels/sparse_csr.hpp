#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <tributary/device/stream.hpp>

namespace tributary::kernels {

/// Compressed sparse rows on the host. Row i has the entries from `offsets[i]` up to `offsets[i + 1]`, in any order.
template <class Real>
struct Csr {
  Index cols = 0;
  std::vector<Index> offsets = {0};
  std::vector<std::int32_t> columns = {};
  std::vector<Real> values = {};

  Index rows() const { return static_cast<Index>(offsets.size()) - 1; }
  Index nonzeros() const { return offsets.back(); }
};

/// The sizes of a Csr, for planning before it exists.
struct SparseShape {
  Index rows = 0, cols = 0, nonzeros = 0;

  /// Of the three arrays.
  double bytes(std::size_t element) const { return 8.0 * (rows + 1) + (4.0 + element) * nonzeros; }
};

/// Throws std::invalid_argument unless the arrays fit each other, and 32 bits can number both rows and columns.
template <class Real>
void require_valid(const Csr<Real>& a);

/// Cuts `a` into panels of `panel_rows` rows, and stacks their transposes: row `p * a.cols + j` of the result has
/// column j of panel p. Its columns are the rows of the whole of `a`, in ascending order.
template <class Real>
Csr<Real> transposed_in_panels(const Csr<Real>& a, Index panel_rows);

/// Calls `task(first, count)` for runs that make up `total`, on all the host's threads. For set-up; it must not throw.
void on_host_threads(Index total, const std::function<void(Index, Index)>& task);

}  // namespace tributary::kernels
