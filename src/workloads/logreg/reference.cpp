#include <algorithm>
#include <cmath>
#include <limits>

#include <tributary/workloads/exact_sum.hpp>
#include <tributary/workloads/logreg/host_rows.hpp>

namespace tributary::logreg {
namespace {

double exact_margin(const DenseRow& row, const std::vector<double>& beta) {
  return exact_sum(std::ssize(beta), [&](Index j) { return row.values[j] * beta[j]; });
}

double exact_margin(const SparseRow& row, const std::vector<double>& beta) {
  double high = 0, low = 0;
  row.each([&](std::size_t j, double x) { add_exactly(high, low, x * beta[j]); });
  return high + low;
}

}  // namespace

study::Check check_sums(const HostRows& rows, const std::vector<double>& beta, const std::vector<double>& sums) {
  const std::size_t length = beta.size();
  // Each sum, and the size of what went into it: its terms, and their change from a relative change in z's terms.
  std::vector<double> expected(length + 1), rounded_away(length + 1), scale(length + 1);
  double longest = 0;
  rows.for_each([&](const auto& row, double y) {
    const double z = exact_margin(row, beta);
    const double z_scale = row.sum([&](std::size_t j, double x) { return std::abs(x * beta[j]); });
    longest = std::max<double>(longest, row.size());
    const double p = 1 / (1 + std::exp(-z)), not_p = 1 / (1 + std::exp(z));
    const double residual = y == 1 ? -not_p : p;
    const double loss = std::max(y == 1 ? -z : z, 0.0) + std::log1p(std::exp(-std::abs(z)));
    const double residual_scale = std::abs(residual) + p * not_p * z_scale;
    row.each([&](std::size_t j, double x) {
      add_exactly(expected[j], rounded_away[j], residual * x);
      scale[j] += residual_scale * std::abs(x);
    });
    add_exactly(expected[length], rounded_away[length], loss);
    scale[length] += loss + std::abs(residual) * z_scale;
  });
  for (std::size_t j = 0; j <= length; ++j) expected[j] += rounded_away[j];
  rows.world.sum(expected);
  rows.world.sum(scale);

  const bool is_single = rows.epsilon > std::numeric_limits<double>::epsilon();
  const double underflow = (is_single ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min()) *
                           static_cast<double>(rows.total_rows) / rows.epsilon;
  study::Check check{0, rows.epsilon * (8 + std::sqrt(rows.world.max(longest)) + std::sqrt(rows.total_rows))};
  for (std::size_t j = 0; j <= length; ++j) {
    const double error = std::abs(sums[j] - expected[j]) / (scale[j] + underflow);
    if (j > 0 && error <= check.error) continue;
    check = worse(check, {error, check.tolerance, j == length ? "the loss" : "the gradient"});
  }
  return check;
}

}  // namespace tributary::logreg
