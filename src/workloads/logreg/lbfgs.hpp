#pragma once

#include <functional>
#include <vector>

#include <tributary/device/stream.hpp>

/// L-BFGS for a smooth convex function whose curvature is of order 1 along each coordinate.
namespace tributary::logreg {

using Values = std::vector<double>;

double dot(const Values& a, const Values& b);
/// The greatest magnitude.
double largest_of(const Values& values);
/// a += factor * b
void add_multiple(Values& a, double factor, const Values& b);

struct Point {
  Values theta, gradient;
  double value = 0;
  double error = 0;  ///< the function's own measure of how far the gradient is from zero
};

struct Search {
  double goal = 0;     ///< the error at which it stops
  double enough = 0;   ///< below this error it stops once it gains no more
  double floor = 0;    ///< the value under which it stops
  double epsilon = 0;  ///< of the function's precision
  Index history = 0, most_iterations = 0;
};

struct Descent {
  Point best;
  Values halfway;  ///< where the error first fell under the root of the goal; empty if it never did
  Index iterations = 0;
};

/// `function` fills in a point at its theta.
Descent descend(const std::function<void(Point&)>& function, Point start, const Search& search);

}  // namespace tributary::logreg
