#include <tributary/workloads/logreg/lbfgs.hpp>

#include <algorithm>
#include <cmath>
#include <deque>

namespace tributary::logreg {
namespace {

/// The latest steps, and what each did to the gradient.
class History {
 public:
  explicit History(Index length) : length_(length) {}

  bool empty() const { return changes_.empty(); }
  void clear() { changes_.clear(); }

  void add(const Point& from, const Point& to) {
    Change change;
    if (std::ssize(changes_) == length_) {
      change = std::move(changes_.front());
      changes_.pop_front();
    }
    add_multiple(change.step = to.theta, -1, from.theta);
    add_multiple(change.gradient = to.gradient, -1, from.gradient);
    change.curvature = dot(change.step, change.gradient);
    if (change.curvature > 0) changes_.push_back(std::move(change));
  }

  /// The two-loop recursion of Nocedal (1980).
  void find_direction(const Values& gradient, Values& direction) const {
    Values weights(changes_.size());
    direction = gradient;
    for (auto i = changes_.size(); i-- > 0;) {
      weights[i] = dot(changes_[i].step, direction) / changes_[i].curvature;
      add_multiple(direction, -weights[i], changes_[i].gradient);
    }
    const double scale =
        empty() ? 1 : changes_.back().curvature / dot(changes_.back().gradient, changes_.back().gradient);
    for (double& element : direction) element *= -scale;
    for (std::size_t i = 0; i < changes_.size(); ++i) {
      add_multiple(direction, -weights[i] - dot(changes_[i].gradient, direction) / changes_[i].curvature,
                   changes_[i].step);
    }
  }

 private:
  struct Change {
    Values step, gradient;
    double curvature = 0;
  };
  Index length_;
  std::deque<Change> changes_;
};

/// `endless`: the function still fell at the longest step, so its curvature is far from the order of 1.
enum class Line { found, failed, endless };

/// Brackets the zero of the slope. The function is convex, so the slope still guides where differences in the value
/// are lost in rounding.
Line search_line(const std::function<void(Point&)>& function, const Point& from, const Values& direction, double noise,
                 Point& to) {
  const auto go = [&](double length) {
    add_multiple(to.theta = from.theta, length, direction);
    function(to);
    return dot(to.gradient, direction);
  };
  const double slope = dot(from.gradient, direction);
  double low = 0, low_slope = slope, high = INFINITY, high_slope = 0, length = 1;
  for (int trial = 0; trial < 40 && slope < 0; ++trial) {
    const double here = go(length);
    const bool is_lower = to.value <= from.value * (1 + noise);
    if (std::abs(here) <= -0.5 * slope && is_lower) return Line::found;
    if (here < 0 && is_lower) {
      low = length, low_slope = here;
    } else {
      high = length, high_slope = here;
    }
    const double secant = low_slope / (low_slope - high_slope);
    length =
        std::isinf(high) ? 4 * length : std::lerp(low, high, std::isnan(secant) ? 0.1 : std::clamp(secant, 0.1, 0.9));
  }
  if (low > 0 && std::isinf(high)) return Line::endless;
  // At a kink, which a far outlier makes, no slope is small, but the way up to it is still a gain.
  if (low > 0) go(low);
  return low > 0 && to.value < from.value * (1 - noise) ? Line::found : Line::failed;
}

}  // namespace

double dot(const Values& a, const Values& b) {
  constexpr std::size_t lanes = 8;  // which a CPU adds side by side
  double sums[lanes] = {}, total = 0;
  std::size_t j = 0;
  for (; j + lanes <= a.size(); j += lanes) {
    for (std::size_t lane = 0; lane < lanes; ++lane) sums[lane] += a[j + lane] * b[j + lane];
  }
  for (; j < a.size(); ++j) total += a[j] * b[j];
  for (const double sum : sums) total += sum;
  return total;
}

double largest_of(const Values& values) {
  double most = 0;
  for (const double value : values) most = std::max(most, std::abs(value));
  return most;
}

void add_multiple(Values& a, double factor, const Values& b) {
  for (std::size_t j = 0; j < a.size(); ++j) a[j] += factor * b[j];
}

Descent descend(const std::function<void(Point&)>& function, Point start, const Search& search) {
  constexpr Index patience = 20;
  Descent descent{{start.theta, {}, start.value, start.error}, {}};
  Point point = std::move(start), next;
  auto& best = descent.best;
  History history(search.history);
  Values direction;
  double level = point.value, least_error = point.error;
  for (Index last_gain = 0; descent.iterations < search.most_iterations; ++descent.iterations) {
    if (point.value < search.floor || best.error <= search.goal) break;
    if (descent.iterations - last_gain > (best.error <= search.enough ? patience : patience + search.history)) break;
    if (descent.halfway.empty() && best.error <= std::sqrt(search.goal)) descent.halfway = best.theta;
    history.find_direction(point.gradient, direction);
    const Line line = search_line(function, point, direction, std::sqrt(search.epsilon), next);
    if (line == Line::endless) {
      best = std::move(next);
      ++descent.iterations;
      break;
    }
    if (line == Line::failed) {
      if (history.empty()) break;
      history.clear();
      continue;
    }
    history.add(point, next);
    std::swap(point, next);
    const bool has_fallen = point.value < level * (1 - 100 * search.epsilon);
    if (has_fallen) level = point.value;
    if (has_fallen || point.error < least_error) least_error = point.error, last_gain = descent.iterations;
    if (last_gain == descent.iterations || best.error > search.enough) {
      best.theta = point.theta, best.value = point.value, best.error = point.error;
    }
  }
  return descent;
}

}  // namespace tributary::logreg
