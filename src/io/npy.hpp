#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <tributary/io/input_file.hpp>

namespace tributary::io {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// The array in a .npy file, which has been checked to hold all of it.
class NpyArray {
 public:
  explicit NpyArray(const InputFile& file);

  /// Converts `count` elements, from element `first` in the file's order.
  void read(std::int64_t first, std::int64_t count, double* values) const;

  std::vector<std::int64_t> shape;
  std::int64_t elements = 1;
  bool fortran_order = false;
  std::string type;  ///< as NumPy spells it: "<f8"

 private:
  void parse_header(std::string_view header);
  void choose_conversion();

  const InputFile& file_;
  std::int64_t data_offset_ = 0, element_bytes_ = 0;
  bool swapped_ = false;
  double (*convert_)(const char*) = nullptr;
};

}  // namespace tributary::io
