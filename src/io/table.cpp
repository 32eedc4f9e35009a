#include <tributary/io/table.hpp>

#include <tributary/io/text.hpp>

namespace tributary::io {
namespace {

const char* separator_name(char c) {
  return c == ',' ? "comma" : c == ';' ? "semicolon" : c == '\t' ? "tab" : c == '|' ? "bar" : "space";
}

/// Whether `mark` could as well group thousands, as in 1,234.
bool could_group_thousands(std::string_view number, char mark) {
  if (!is_digit(number.front())) number.remove_prefix(1);
  const std::size_t at = number.find(mark);
  return at >= 1 && at <= 3 && number.size() == at + 4 && number.front() != '0' &&
         parse_count(number.substr(at + 1)).has_value();
}

/// The decimal mark that `field` has, or 0.
char mark_in(std::string_view field) {
  for (const char mark : {'.', ','}) {
    if (contains(field, mark) && parse_number(field, mark)) return mark;
  }
  return 0;
}

}  // namespace

Table::Table(const Source& source, const SharedFile& input, const std::string& format)
    : Reader(input), layout(find_layout(*input, find_separator(*input, format), source)) {
  // A word or a row's name may start with #.
  if (layout.row_names && source.purpose == Purpose::embeddings) comments_end_ = layout.first_line;
  columns = Columns(source, layout.width, layout.names, layout.row_names);
  notes = layout.notes;
  first_row_hint = "; if the line is not data, start it with #";
  if (source.purpose != Purpose::list && layout.names.empty() && !source.header)
    first_row_hint += " or pass --header yes";
  const auto is_feature = [&](std::int64_t column) { return columns.feature(column) >= 0; };
  if (std::any_of(layout.boolean_columns.begin(), layout.boolean_columns.end(), is_feature)) {
    notes.emplace_back("True and False are read as 1 and 0.");
  }
  survey();
  check_counts();
  description = formatted("a {}-separated table {} a header{}", separator_name(layout.separator),
                          layout.names.empty() ? "without" : "with", decimal_mark == ',' ? ", in decimal commas" : "");
}

RecordReader Table::records() const {
  return {*file, layout.separator, comments_end_};
}

// The first number whose mark cannot be a thousands separator sets the decimal mark for the file.
void Table::survey() {
  RecordReader reader = records();
  Fields fields;
  bool settled = false;
  std::string doubt;
  for (std::string_view record; reader.next(record);) {
    if (reader.line < layout.first_line) continue;
    const std::int64_t row = rows++;
    // Past the first lines only a comma in a field can change the mark, and looking for one costs little.
    if (settled || (rows > std::int64_t{sample_lines} && !contains(record, layout.separator == ',' ? '"' : ',')))
      continue;
    split_fields(record, layout.separator, fields);
    for (std::int64_t column = 0; column < std::min(std::ssize(fields), layout.width) && !settled; ++column) {
      const char mark = columns.feature(column) >= 0 ? mark_in(fields[column]) : '\0';
      if (mark == 0) continue;
      settled = !could_group_thousands(fields[column], mark);
      if (settled || doubt.empty()) {
        decimal_mark = mark;
        doubt = locate(file->path(), {reader.line, row, column}, columns) + " is " + excerpt(fields[column]);
      }
    }
  }
  if (!settled && decimal_mark == ',' && layout.separator != ';') {
    refuse("{}, whose comma may mark decimals or thousands; save numbers with a decimal point and no commas", doubt);
  }
  if (!settled && decimal_mark == '.' && layout.separator == ';' && !doubt.empty()) {
    notes.push_back(doubt + ", whose point is taken to mark decimals, not thousands.");
  }
  if (reader.comments > 0) notes.push_back(formatted("Passed over {}.", counted(reader.comments, "comment line")));
  if (reader.empty_rows > 0) notes.push_back(formatted("Passed over {}.", counted(reader.empty_rows, "empty row")));
}

void Table::check_counts() {
  if (layout.promised_rows && *layout.promised_rows != rows) {
    refuse("{} is no row of the table, and as a line of counts it promises {}, but {} follow; correct or remove it",
           layout.promise, counted(*layout.promised_rows, "row"), rows);
  }
  const auto& counts = layout.first_counts;
  if (counts.empty() || rows < 3) return;
  if (counts[0] == rows - 1 && (counts[1] == layout.width || counts[1] == layout.width + 1)) {
    notes.push_back(formatted("Line {} is read as data; if it gives the shape, pass --header yes.", layout.first_line));
  } else if (counts.size() == 3 && counts[2] == rows - 1 && counts[0] > 1 && counts[1] > 1) {
    notes.push_back(formatted("Line {} is read as data; if it counts sparse entries, add a Matrix Market banner.",
                              layout.first_line));
  }
}

void Table::for_each_row(std::int64_t first, std::int64_t end,
                         const std::function<void(Cell, const Fields&)>& visit) const {
  RecordReader reader = records();
  Fields fields;
  std::string_view record;
  for (std::int64_t row = 0; first < end && row < end;) {
    if (!reader.next(record)) refuse("{} changed while it was being read; run again once it is complete", file->path());
    if (reader.line < layout.first_line || ++row <= first) continue;
    split_fields(record, layout.separator, fields);
    while (std::ssize(fields) > layout.width && fields.back().empty()) fields.pop_back();
    visit({reader.line, row - 1, -1}, fields);
  }
}

void Table::require_width(const Cell& cell, const Fields& fields) const {
  if (std::ssize(fields) == layout.width) return;
  const bool cut_short = cell.row + 1 == rows && std::ssize(fields) < layout.width;
  refuse("{} has {}, ending in {}, but line {} has {} columns; {}", locate(file->path(), cell),
         counted(std::ssize(fields), "column"), excerpt(fields.back()), layout.width_line, layout.width,
         cut_short ? "the file may be truncated, so complete or remove the row"
                   : "correct the row, or start the line with # if it is not data");
}

void Table::read(const Sink& sink) const {
  for_each_row(sink.window.first_row, sink.end_row(), [&](const Cell& cell, const Fields& fields) {
    require_width(cell, fields);
    deliver_row(cell, fields, decimal_mark, sink);
  });
}

}  // namespace tributary::io
