#pragma once

#include <tributary/device/stream.hpp>

namespace tributary::kernels {

/// What a Gram product promises: over at most `most_rows` rows, added to zeros, the error of each entry is within
/// `roundings` machine epsilons of the sum of its terms' sizes, whatever the data. One term after another gives half
/// their number.
struct GramAccuracy {
  Index most_rows = 1024;
  double roundings = 512;
};

}  // namespace tributary::kernels
