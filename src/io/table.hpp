#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include <tributary/io/reader.hpp>
#include <tributary/io/records.hpp>

namespace tributary::io {

/// How a table is laid out, as its first lines show.
struct TableLayout {
  char separator = blanks;
  std::int64_t width = 0;          ///< fields in a row, less any empty ones that trail every row
  std::int64_t width_line = 0;     ///< the line that sets `width`
  std::int64_t first_line = 0;     ///< of the data
  std::vector<std::string> names;  ///< one for each field, or none
  bool row_names = false;          ///< whether the first field names its row
  std::vector<std::string> notes;
};

/// `format` is "table", or one that fixes the separator: "tsv" or "whitespace". "csv" rules those two out.
TableLayout find_layout(const InputFile& file, const std::string& format, Purpose purpose);

/// Delimited text. Opening it counts the rows and settles the decimal mark; a row is checked when it is read.
class Table final : public Reader {
 public:
  Table(const Source& source, const SharedFile& input, const std::string& format);

  void read(const Sink& sink) const override;

  /// Visits the fields of rows [first, end), without those that are empty beyond the table's width.
  void for_each_row(std::int64_t first, std::int64_t end, const std::function<void(Cell, const Fields&)>& visit) const;
  /// Refuses a row that is not as wide as the table.
  void require_width(const Cell& cell, const Fields& fields) const;

  TableLayout layout;
  char decimal_mark = '.';

 private:
  RecordReader records() const;
  void survey();

  std::int64_t comments_end_ = std::numeric_limits<std::int64_t>::max();
};

}  // namespace tributary::io
