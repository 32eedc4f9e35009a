#pragma once

#include <algorithm>
#include <limits>

#include <tributary/device/buffer.hpp>
#include <tributary/workloads/logreg/fused.hpp>
#include <tributary/workloads/logreg/host_rows.hpp>

namespace tributary::logreg {

/// Lets host code scan contiguous `rows` on the device, a few megabytes at a time.
template <class Real>
HostRows seen_from_host(const comm::World& world, const Stream& stream, LabelledRows<Real> rows, Index total_rows,
                        bool has_intercept) {
  const auto scan = [=](const HostRows::Visitor& visit) {
    constexpr Index piece_elements = 1 << 19;
    const Index cols = rows.cols();
    std::vector<double> row(cols + (has_intercept ? 1 : 0), 1);
    comm::in_pieces(rows.size(), piece_elements / cols + 1, [&](Index first, Index count) {
      const auto x = download(stream, rows.features.data() + first * cols, count * cols);
      const auto y = download(stream, rows.labels.data() + first, count);
      for (Index i = 0; i < count; ++i) {
        std::copy_n(x.begin() + i * cols, cols, row.end() - cols);
        visit(row, y[i]);
      }
    });
  };
  return {world, scan, total_rows, has_intercept, std::numeric_limits<Real>::epsilon()};
}

}  // namespace tributary::logreg
