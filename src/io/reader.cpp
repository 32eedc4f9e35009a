#include <tributary/io/reader.hpp>

#include <array>

#include <tributary/io/text.hpp>

namespace tributary::io {

void Sink::fill_with_zeros() const {
  for (std::int64_t i = 0; i < window.rows; ++i) {
    for (std::int64_t j = 0; j < window.cols; ++j) values.set(i * window.row_stride + j * window.col_stride, 0);
  }
}

std::string locate(const std::string& path, const Cell& cell, const Columns& columns) {
  const std::string line = cell.line > 0 ? formatted(":{}", cell.line) : "";
  const std::string column = cell.column >= 0 ? ", " + columns.describe(cell.column) : "";
  return formatted("{}{}: row {}{}", path, line, cell.row + 1, column);
}

void Reader::deliver_row(Cell cell, std::span<const std::string_view> fields, char decimal_mark,
                         const Sink& sink) const {
  for (cell.column = 0; cell.column < std::ssize(fields); ++cell.column) {
    const std::string_view text = fields[cell.column];
    if (const std::int64_t feature = columns.feature(cell.column); sink.has_feature(feature)) {
      const double value = parse_number(text, decimal_mark).value_or(HUGE_VAL);
      if (!sink.values.can_hold(value)) refuse_value(cell, text, decimal_mark);
      sink.values.set(sink.index(cell.row, feature), value);
    } else if (cell.column == columns.label() && sink.labels != nullptr) {
      sink.labels->add(cell, text, decimal_mark);
    }
  }
}

void Reader::refuse_value(const Cell& cell, std::string_view text, char decimal_mark) const {
  const std::string what = locate(file->path(), cell, columns) + " is " + (text.empty() ? "empty" : excerpt(text));
  const std::string or_drop = columns.option_hint(cell.column, false);
  const auto value = parse_number(text, decimal_mark);
  if (value && std::isfinite(*value)) refuse("{}, which is too large for f32; pass --precision f64", what);
  if (value) refuse("{}, which is not finite; correct it or remove the row{}", what, or_drop);
  if (is_missing(text)) refuse("{}, a missing value; fill it in or remove the row{}", what, or_drop);
  if (is_digit(text.back()) &&
      text.find_first_not_of("0123456789.,' ", text.front() == '-' ? 1 : 0) == std::string_view::npos) {
    refuse("{}, which is not a number with the file's decimal {}; write numbers one way, with no thousands separator{}",
           what, decimal_mark == '.' ? "point" : "comma", or_drop);
  }
  refuse("{}, which is not a number; write it as a plain number{}{}", what, columns.option_hint(cell.column, true),
         cell.row == 0 ? first_row_hint : "");
}

std::string describe_size(std::int64_t rows, std::int64_t cols) {
  constexpr std::array units = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
  double size = 8.0 * static_cast<double>(rows) * static_cast<double>(cols);
  std::size_t unit = 0;
  for (; size >= 999.5 && unit + 1 < units.size(); ++unit) size /= 1000;
  return formatted("{} x {} values ({:.3g} {} as f64)", rows, cols, size, units[unit]);
}

void require_possible(const std::string& path, std::int64_t rows, std::int64_t cols) {
  constexpr std::int64_t most_values = std::int64_t{1} << 50;  // 9 PB as f64
  if (std::max<std::int64_t>(rows, 1) > most_values / std::max<std::int64_t>(cols, 1)) {
    refuse("{} describes {}, more than any machine's memory holds; check its sizes and indices", path,
           describe_size(rows, cols));
  }
}

}  // namespace tributary::io
