#include <miniapp/measure/power_window.hpp>

#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "catch.hpp"

using tributary::measure::PowerWindow;

namespace {

struct Reading {
  double watts = NAN;
  int steps = 0;
};

/// `steps` are the joules that the counter gains in each tenth of a second.
Reading read(std::span<const double> steps, double cap_watts) {
  PowerWindow window(cap_watts);
  double joules = 1e6;
  window.add(50, joules);
  for (int i = 1; i <= std::ssize(steps); ++i) {
    if (const auto watts = window.add(50 + 0.1 * i, joules += steps[i - 1])) return {*watts, i};
  }
  return {};
}

}  // namespace

TEST_CASE("the power of a GPU at its cap does not depend on when the measurement starts") {
  // An H200 with a cap of 700 W, from the start of logreg on 1e7 x 100.
  const std::vector<double> steps{75, 77, 78, 78, 78, 78, 78, 74, 52, 53, 60, 71, 80, 74, 78, 78,
                                  77, 69, 59, 57, 61, 68, 74, 77, 78, 78, 75, 67, 62, 60, 62, 68,
                                  73, 76, 78, 77, 73, 66, 63, 62, 64, 68, 72, 75, 77, 76};
  const double sustained = 10 * std::accumulate(steps.begin(), steps.end(), 0.0) / std::ssize(steps);
  const double cap_watts = GENERATE(700.0, std::nan(""));
  for (std::size_t start = 0; start + 10 <= steps.size(); ++start) {
    CAPTURE(start, cap_watts);
    CHECK(std::abs(read(std::span(steps).subspan(start), cap_watts).watts / sustained - 1) < 0.03);
  }
}

TEST_CASE("a load far below the power cap is measured in four steps of the counter") {
  const auto reading = read(std::vector<double>(20, 30), 700);
  CHECK(std::abs(reading.watts - 300) < 1e-6);
  CHECK(reading.steps == 4);
}
