#pragma once

namespace tributary::kernels {

/// What is read of a matrix.
enum class Part {
  all,
  upper,      ///< the upper triangle, with zeros below it
  symmetric,  ///< the upper triangle, mirrored
};

}  // namespace tributary::kernels
