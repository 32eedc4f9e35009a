#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include <tributary/io/input_file.hpp>

/// The syntax of a table: records, and their fields.
namespace tributary::io {

using Fields = std::vector<std::string_view>;

/// Two separators that are not plain characters: any run of spaces and tabs, and none at all.
inline constexpr char blanks = ' ', no_separator = '\0';

/// Splits at runs of blanks, with no regard for quotes.
void split_words(std::string_view line, Fields& words);

/// Splits as RFC 4180 does, and trims each field. A doubled quote stays doubled. Returns false if a quote is left open.
/// A field may also stand in single quotes.
bool split_fields(std::string_view record, char separator, Fields& fields);

/// The two or three whole numbers of a line that has nothing else, such as gives a file's shape. Otherwise none.
std::vector<std::int64_t> parse_counts(std::string_view line, char separator);

/// Whether `line` starts with #, % or //, other than in a spreadsheet's #N/A and its like.
bool is_comment(std::string_view line);

/// One pass over the records of a table: its lines, joined where a quoted field spans several.
class RecordReader {
 public:
  /// From line `comments_end` on, nothing is a comment.
  RecordReader(const InputFile& file, char separator,
               std::int64_t comments_end = std::numeric_limits<std::int64_t>::max())
      : file_(file), lines_(file), separator_(separator), comments_end_(comments_end) {}

  /// Passes over comments and records of nothing but separators. `record` is valid until the next call.
  bool next(std::string_view& record);

  std::int64_t line = 0;  ///< where the latest record starts
  std::int64_t comments = 0, empty_rows = 0;
  std::string comment_above;  ///< the last comment since the previous record, without its marker

 private:
  void join_quoted_lines(std::string_view& record);

  const InputFile& file_;
  LineReader lines_;
  char separator_;
  std::int64_t comments_end_;
  std::string joined_;
  Fields scratch_;
};

}  // namespace tributary::io
