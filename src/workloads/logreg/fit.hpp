#pragma once

#include <functional>
#include <string>
#include <vector>

#include <tributary/workloads/logreg/host_rows.hpp>

namespace tributary::logreg {

/// The gradient, then the loss, over all ranks' rows at the given coefficients. The same on every rank.
using Evaluate = std::function<std::vector<double>(const std::vector<double>&)>;

struct Fit {
  std::vector<double> coefficients;
  Index iterations = 0;
  bool converged = false;
  bool separable = false;  ///< the loss falls without end in some direction, so no optimum exists
  double penalty = 0;
  std::string summary = {};
};

/// Minimises the loss plus l2/2 times the squares of the coefficients but the intercept, by L-BFGS. Collective.
Fit fit(const HostRows& rows, const Evaluate& evaluate, const std::vector<double>& start, double l2,
        Index most_iterations);

}  // namespace tributary::logreg
