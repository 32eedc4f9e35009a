#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tributary::io {

/// The longest line, or record with quoted line breaks. It holds over a million numbers at full precision.
inline constexpr std::size_t max_line_bytes = std::size_t{32} << 20;

/// A regular file that is not empty, open for reading at any offset.
class InputFile {
 public:
  explicit InputFile(std::string path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::string& path() const { return path_; }
  std::int64_t size() const { return size_; }

  /// Reads exactly `count` bytes.
  void read(std::int64_t offset, std::int64_t count, char* bytes) const;
  /// The first `count` bytes, or all of a shorter file.
  std::string head(std::int64_t count) const;

 private:
  std::string path_;
  int descriptor_;
  std::int64_t size_ = 0;
};

/// One pass over the lines of a text file that are not blank, as UTF-8 without a byte-order mark or line ends.
class LineReader {
 public:
  explicit LineReader(const InputFile& file);

  /// `line` is valid until the next call.
  bool next(std::string_view& line);
  /// The number of the latest line, from 1.
  std::int64_t number() const { return number_; }
  /// "path:number".
  std::string where() const;

 private:
  enum class Encoding : std::uint8_t { bytes, utf16_little, utf16_big };

  void refill();
  void append_utf16(std::string_view bytes);
  void unify_line_ends(std::size_t from);

  const InputFile& file_;
  Encoding encoding_ = Encoding::bytes;
  std::string buffer_;
  std::size_t start_ = 0;
  std::int64_t offset_ = 0, number_ = 0;
  std::uint32_t high_surrogate_ = 0;
  bool after_carriage_return_ = false;
};

/// Formats and layouts are told from a file's first lines: this many, or fewer once they pass `sample_bytes`.
inline constexpr std::size_t sample_lines = 100, sample_bytes = std::size_t{1} << 20;

inline bool sample_is_full(std::size_t lines, std::size_t bytes) {
  return lines >= sample_lines || (lines >= 4 && bytes >= sample_bytes);
}

/// The sample, from among the lines that are `wanted`.
std::vector<std::string> first_lines(const InputFile& file, bool (*wanted)(std::string_view));

}  // namespace tributary::io
