#pragma once

#include <vector>

#include <tributary/device/kernels.hpp>

namespace tributary::logreg {

/// Fills rows `first_row` onwards of the generated problem: uniform features, and labels drawn from a logistic model.
template <class Real>
void generate(const Stream& stream, std::uint64_t seed, Index first_row, Rows<Real> features, Vector<Real> labels);

/// The point at which the generated problem is evaluated. Its margins are of order 1 for any length.
std::vector<double> generated_coefficients(std::uint64_t seed, Index length);

}  // namespace tributary::logreg
