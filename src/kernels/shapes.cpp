#include <tributary/kernels/shapes.hpp>

#include <stdexcept>
#include <string>

namespace tributary::kernels {

void refuse_shape(const char* kernel, const char* what, Index rows, Index cols, Index wanted_rows, Index wanted_cols) {
  const auto shape = [](Index a, Index b) { return std::to_string(a) + " x " + std::to_string(b); };
  throw std::invalid_argument(std::string(kernel) + ": " + what + " is " + shape(rows, cols) + ", not " +
                              shape(wanted_rows, wanted_cols));
}

void require_length(const char* kernel, const char* what, Index length, Index wanted, Index also_allowed) {
  if (length == wanted || length == also_allowed) return;
  throw std::invalid_argument(std::string(kernel) + ": " + what + " has " + std::to_string(length) + " elements, not " +
                              std::to_string(wanted) + (also_allowed < 0 ? "" : " or " + std::to_string(also_allowed)));
}

}  // namespace tributary::kernels
