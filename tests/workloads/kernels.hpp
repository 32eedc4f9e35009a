#pragma once

#include <vector>

#include <tributary/device/stream.hpp>

/// Calls of the kernels on Views, kept apart from Catch2 so that a GPU's compiler need not read it.
namespace test_kernels {

/// Looks up the last, the first and the last row of a table in which only they are written: 1, 2, ... and -1, -2, ...
/// With `fused`, through the fused kernel and an identity layer.
std::vector<float> look_up_ends(tributary::Index rows, tributary::Index width, bool fused);

/// The gradient and loss of the first two columns of [1 2 9; 3 4 9] with labels 0 and 1, on a caller's own instance.
std::vector<double> sums_on_own_instance(const std::vector<double>& beta);

}  // namespace test_kernels
