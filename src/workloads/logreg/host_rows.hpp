#pragma once

#include <functional>
#include <span>
#include <vector>

#include <tributary/comm/world.hpp>
#include <tributary/study/results.hpp>

namespace tributary::logreg {

/// The problem as host code sees it, for the check and for the fit's scaling.
struct HostRows {
  /// Sees a row, which begins with a 1 if there is an intercept, and its label.
  using Visitor = std::function<void(std::span<const double> row, double label)>;

  const comm::World& world;
  std::function<void(const Visitor&)> scan;  ///< visits each of this rank's rows
  Index total_rows = 0;
  bool has_intercept = false;
  double epsilon = 0;  ///< of the kernel's precision
};

/// Compares `sums`, the gradient and then the loss at `beta`, with a plain evaluation on the host. Collective.
study::Check check_sums(const HostRows& rows, const std::vector<double>& beta, const std::vector<double>& sums);

}  // namespace tributary::logreg
