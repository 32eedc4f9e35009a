#include <tributary/workloads/logreg/fit.hpp>

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <optional>

#include <tributary/io/format.hpp>

namespace tributary::logreg {
namespace {

using Values = std::vector<double>;

// Long, because an evaluation costs far more than the recursion, and correlated columns need the curvature.
constexpr std::size_t history_length = 100;

double dot(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

Values plus(Values a, double factor, const Values& b) {
  for (std::size_t j = 0; j < a.size(); ++j) a[j] += factor * b[j];
  return a;
}

double largest(const Values& a) {
  return std::accumulate(a.begin(), a.end(), 0.0, [](double most, double x) { return std::max(most, std::abs(x)); });
}

/// The mean objective in coordinates in which every column is centred and has unit size. The data stay as they are.
class ScaledProblem {
 public:
  struct Point {
    Values theta, gradient;
    double value = 0, loss = 0;
  };

  ScaledProblem(const HostRows& rows, const Evaluate& evaluate, std::size_t length, double l2)
      : evaluate_(evaluate),
        first_(rows.has_intercept ? 1 : 0),
        rows_(rows.total_rows),
        l2_(l2),
        mean_(length),
        size_(length) {
    rows.scan([&](auto x, double) {
      for (auto j = first_; j < length && rows.has_intercept; ++j) mean_[j] += x[j] / rows_;
    });
    rows.world.sum(mean_);
    rows.scan([&](auto x, double) {
      for (std::size_t j = 0; j < length; ++j) size_[j] += (x[j] - mean_[j]) * (x[j] - mean_[j]) / rows_;
    });
    rows.world.sum(size_);
    for (std::size_t j = 0; j < length; ++j) {
      // What is left of a constant column is rounding, which must not be magnified.
      if (std::sqrt(size_[j]) <= std::sqrt(rows_) * 4 * rows.epsilon * std::abs(mean_[j]))
        size_[j] = mean_[j] * mean_[j];
      size_[j] = std::sqrt(size_[j] + (j < first_ ? 0 : 4 * l2 / rows_));
      if (size_[j] == 0) size_[j] = 1;
    }
  }

  Values to_beta(Values theta) const {
    for (std::size_t j = 0; j < theta.size(); ++j) theta[j] /= size_[j];
    theta[0] -= dot(mean_, theta);
    return theta;
  }

  Values to_theta(Values beta) const {
    beta[0] += dot(mean_, beta);
    for (std::size_t j = 0; j < beta.size(); ++j) beta[j] *= size_[j];
    return beta;
  }

  double penalty(const Values& beta) const {
    return l2_ / 2 * std::inner_product(beta.begin() + first_, beta.end(), beta.begin() + first_, 0.0);
  }

  Point at(const Values& theta) const {
    const auto beta = to_beta(theta), sums = evaluate_(beta);
    Point point{theta, Values(theta.size()), (sums.back() + penalty(beta)) / rows_, sums.back()};
    for (std::size_t j = 0; j < theta.size(); ++j) {
      point.gradient[j] = (sums[j] + (j < first_ ? 0 : l2_ * beta[j]) - mean_[j] * sums[0]) / size_[j] / rows_;
    }
    return point;
  }

 private:
  const Evaluate& evaluate_;
  std::size_t first_;
  double rows_, l2_;
  Values mean_, size_;
};

using Point = ScaledProblem::Point;

struct Change {
  Values step, gradient;
};

/// The two-loop recursion of Nocedal (1980).
Values descent_direction(const std::deque<Change>& history, const Values& gradient) {
  Values direction = plus(Values(gradient.size()), -1, gradient), weights(history.size());
  for (auto i = history.size(); i-- > 0;) {
    weights[i] = dot(history[i].step, direction) / dot(history[i].step, history[i].gradient);
    direction = plus(direction, -weights[i], history[i].gradient);
  }
  if (!history.empty()) {
    const auto& last = history.back();
    direction =
        plus(Values(gradient.size()), dot(last.step, last.gradient) / dot(last.gradient, last.gradient), direction);
  }
  for (std::size_t i = 0; i < history.size(); ++i) {
    const double back = dot(history[i].gradient, direction) / dot(history[i].step, history[i].gradient);
    direction = plus(direction, weights[i] - back, history[i].step);
  }
  return direction;
}

/// Brackets the zero of the slope. The objective is convex, so the slope still guides where differences in the value
/// are lost in rounding.
std::optional<Point> search_line(const ScaledProblem& problem, const Point& from, const Values& direction,
                                 double noise) {
  const double slope = dot(from.gradient, direction);
  double low = 0, low_slope = slope, high = INFINITY, high_slope = 0, length = 1;
  for (int trial = 0; trial < 40 && slope < 0; ++trial) {
    auto point = problem.at(plus(from.theta, length, direction));
    const double here = dot(point.gradient, direction);
    if (std::abs(here) <= -0.5 * slope && point.value <= from.value * (1 + noise)) return point;
    if (here < 0) {
      low = length, low_slope = here;
    } else {
      high = length, high_slope = here;
    }
    const double secant = low_slope / (low_slope - high_slope);
    length =
        std::isinf(high) ? 4 * length : std::lerp(low, high, std::isnan(secant) ? 0.1 : std::clamp(secant, 0.1, 0.9));
  }
  return std::nullopt;
}

/// Whether moving by `drift` widens some rows' margins and narrows none.
bool separates(const HostRows& rows, const Values& drift) {
  double least = 0, most = 0;
  rows.scan([&](auto x, double y) {
    const double gain = (2 * y - 1) * std::inner_product(x.begin(), x.end(), drift.begin(), 0.0);
    least = std::min(least, gain);
    most = std::max(most, gain);
  });
  least = rows.world.min(least);
  most = rows.world.max(most);
  // The other rows move a little, by the error that was left when the drift began.
  return most > 1 && -least < std::pow(rows.epsilon, 0.25) * most;
}

}  // namespace

Fit fit(const HostRows& rows, const Evaluate& evaluate, const std::vector<double>& start, double l2,
        Index most_iterations) {
  // The search goes on to the goal while it still gains; rounding may stop it anywhere below `enough`.
  const double goal = 10 * rows.epsilon, enough = std::max(1e-10, 100 * rows.epsilon);
  constexpr Index patience = 20;
  const ScaledProblem problem(rows, evaluate, start.size(), l2);
  auto point = problem.at(problem.to_theta(start));
  auto best = point;
  std::optional<Values> halfway;
  std::deque<Change> history;
  Fit result;
  for (Index last_gain = 0; result.iterations < most_iterations; ++result.iterations) {
    // A row on the wrong side would alone cost log 2.
    result.separable = l2 == 0 && point.loss < std::log(2) / 2;
    const double size = largest(best.gradient);
    if (result.separable || size <= goal || (size <= enough && result.iterations - last_gain > patience)) break;
    if (!halfway && size <= std::sqrt(goal)) halfway = best.theta;
    auto next = search_line(problem, point, descent_direction(history, point.gradient), std::sqrt(rows.epsilon));
    if (!next && history.empty()) break;
    if (!next) {
      history.clear();
      continue;
    }
    history.push_back({plus(next->theta, -1, point.theta), plus(next->gradient, -1, point.gradient)});
    if (history.size() > history_length) history.pop_front();
    point = std::move(*next);
    if (largest(point.gradient) < size) best = point, last_gain = result.iterations;
  }
  const bool is_flat = std::isfinite(best.value) && largest(best.gradient) <= enough;
  if (result.separable || !is_flat) best = point;
  // Where only some rows can be separated the gradient vanishes too, but the coefficients keep moving as it does.
  if (!result.separable && halfway) result.separable = separates(rows, problem.to_beta(plus(best.theta, -1, *halfway)));
  result.coefficients = problem.to_beta(best.theta);
  result.penalty = problem.penalty(result.coefficients);
  result.converged = is_flat && !result.separable;
  result.summary = result.converged ? formatted("the fit converged in {} iterations", result.iterations)
                   : result.separable
                       ? std::string(
                             "the data are separable, so no optimum exists and the coefficients would grow without "
                             "end; ") +
                             (l2 > 0 ? "the intercept has no penalty, so both classes must occur" : "--l2 gives one")
                       : formatted(
                             "the fit did not converge in {} iterations (scaled gradient {:.1e}); try --l2, "
                             "--max-iterations or --precision f64",
                             result.iterations, largest(best.gradient));
  return result;
}

}  // namespace tributary::logreg
