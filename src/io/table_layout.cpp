#include <algorithm>
#include <map>
#include <set>

#include <tributary/io/table.hpp>
#include <tributary/io/text.hpp>

namespace tributary::io {
namespace {

bool is_word(std::string_view field) {
  return !is_table_number(field) && !is_missing(field) && !parse_boolean(field);
}

/// A field that was probably meant as a number, such as "12kg".
bool starts_like_number(std::string_view field) {
  const std::size_t first = field.find_first_not_of("+-.");
  return first != std::string_view::npos && is_digit(field[first]);
}

/// One of the first records.
struct Row {
  std::int64_t line = 0;
  std::string text, comment_above;
  Fields fields = {};
  std::int64_t used = 0;  ///< fields up to the last that is not empty
  std::int64_t filled = 0, numbers = 0, booleans = 0;
};

class Sample {
 public:
  Sample(const InputFile& file, char separator, const Source& source)
      : source_(source), path_(file.path()), separator_(separator) {
    RecordReader reader(file, separator);
    std::size_t bytes = 0;
    for (std::string_view record; !sample_is_full(rows_.size(), bytes) && reader.next(record); bytes += record.size()) {
      rows_.push_back({reader.line, std::string(record), reader.comment_above});
    }
    if (rows_.empty()) refuse("{} has no rows of data; check the step that wrote it", path_);
    for (Row& row : rows_) {
      split_fields(row.text, separator, row.fields);
      for (std::int64_t i = 0; i < std::ssize(row.fields); ++i) {
        if (!row.fields[i].empty()) row.used = i + 1, ++row.filled;
        row.numbers += is_table_number(row.fields[i]) ? 1 : 0;
        row.booleans += parse_boolean(row.fields[i]) ? 1 : 0;
      }
    }
    usual_width_ = usual_width(0);
  }

  TableLayout layout() {
    TableLayout result;
    result.separator = separator_;
    if (source_.purpose != Purpose::list) take_counts(result);
    std::size_t data = first_data_row();
    const bool has_header = settle_header(data, result);
    const Row& first = rows_[data];
    if (!has_header && data == start_ && !source_.header) take_names_from_comment(first, result);
    note_titles(has_header ? data - 1 : data, result);
    if (std::ssize(first.fields) > result.width)
      result.notes.emplace_back("Passed over the empty field that ends each row.");
    settle_row_names(data, result);
    if (result.names.empty() && !source_.header) doubt_first_row(data, result);
    for (std::int64_t i = 0; i < std::min(first.used, result.width); ++i) {
      if (parse_boolean(first.fields[i])) result.boolean_columns.push_back(i);
    }
    return result;
  }

 private:
  /// Of the rows from `from` on that hold most of the values; 0 without any.
  std::int64_t usual_width(std::size_t from) const {
    std::map<std::int64_t, std::int64_t> values_by_width;
    for (const Row& row : std::span(rows_).subspan(from)) {
      if (row.numbers + row.booleans > 0) values_by_width[row.used] += row.numbers + row.booleans;
    }
    return heaviest(values_by_width);
  }

  /// Passes over a line above the table that cannot be a row, and gives the rows, or the rows and columns with or
  /// without the label. More may follow those, such as the names of the classes.
  void take_counts(TableLayout& result) {
    std::size_t at = 0;
    while (at + 3 < rows_.size() && is_text(at) && is_word(rows_[at].fields[0]) && rows_[at].used < usual_width_) ++at;
    const Row& top = rows_[at];
    const std::int64_t width = usual_width(at + 1);
    Fields words(top.fields.begin(), top.fields.begin() + top.used);
    if (top.used == 1) split_words(top.fields[0], words);
    if (width < 2 || words.empty() || !parse_count(words[0])) return;
    const std::int64_t cols = words.size() > 1 ? parse_count(words[1]).value_or(-1) : width;
    if (cols != width && cols != width - 1) return;
    const bool is_above_header = rows_.size() > 2 && is_text(at + 1) && words.size() > 1;
    if (top.used == width && !is_above_header && (words.size() < 3 || !has_word_over_number(at))) return;
    const auto is_like_top = [&](const Row& row) { return row.used == top.used; };
    if (rows_.size() < 3 || (top.used != width && std::any_of(rows_.begin() + at + 1, rows_.end(), is_like_top)))
      return;
    note_titles(at, result);
    result.promised_rows = parse_count(words[0]);
    result.promise = formatted("{}:{}: {}", path_, top.line, excerpt(top.text));
    result.notes.push_back(formatted("Passed over line {}, which counts the rows: {}.", top.line, excerpt(top.text)));
    start_ = at + 1;
    usual_width_ = width;
  }

  /// Takes the rows from `data` on for the data, with no header.
  void measure(std::size_t data, TableLayout& result) const {
    const Row& first = rows_[data];
    result.first_line = result.width_line = first.line;
    result.names.clear();
    result.row_names = false;
    result.width = 1;
    for (std::size_t i = data; i < rows_.size(); ++i) {
      result.width = std::max(result.width, std::min(rows_[i].used, std::ssize(first.fields)));
    }
  }

  /// Returns whether there is a header. Where --header contradicts the content, `data` moves by a row.
  bool settle_header(std::size_t& data, TableLayout& result) const {
    measure(data, result);
    const bool is_found = data > start_ && is_text(data - 1) && take_header(data, result);
    if (source_.header.value_or(is_found) == is_found) return is_found;
    if (is_found) {
      measure(--data, result);
      return false;
    }
    // Names that do not fit must not pass for a title, or the first row would be lost in their place.
    const bool has_misfit = data > start_ && is_text(data - 1) && rows_[data - 1].used > 1 && !could_be_names(data);
    if (!has_misfit) ++data;
    const Row& header = rows_[data - 1];
    if (data == rows_.size()) refuse("{}:{}: no rows follow the header; leave out --header", path_, header.line);
    measure(data, result);
    if (!take_header(data, result)) {
      refuse("{}:{}: the header {} has {}, but the next row has {}; correct it, or start a title with #", path_,
             header.line, excerpt(header.text), counted(header.used, "name"), counted(result.width, "column"));
    }
    result.notes.push_back(formatted("The header is line {}: {}.", header.line, excerpt(header.text)));
    return true;
  }

  void note_titles(std::size_t end, TableLayout& result) const {
    if (end == start_) return;
    const Row& title = rows_[start_];
    // A list has no notes in which to say what was passed over.
    if (source_.purpose == Purpose::list) {
      refuse("{}:{}: {} is neither values nor a header that fits them; remove it, or start it with #", path_,
             title.line, excerpt(title.text));
    }
    result.notes.push_back(formatted("Passed over {}, from line {}: {}.", counted(end - start_, "title line"),
                                     title.line, excerpt(title.text)));
    if (result.names.empty() && !source_.row_names && !source_.header && is_text(end - 1) &&
        is_one_short(rows_[end - 1], result)) {
      result.notes.push_back(formatted("If line {} is a header that leaves out the row names, pass --row-names yes.",
                                       rows_[end - 1].line));
    }
  }

  void settle_row_names(std::size_t data, TableLayout& result) const {
    if (source_.row_names) {
      result.row_names = *source_.row_names;
      if (result.row_names) result.notes.emplace_back("Dropped the first column, which holds row names.");
    } else if (result.row_names) {
      result.notes.emplace_back("Dropped the unnamed first column, which holds row names; --row-names no keeps it.");
    } else if (source_.purpose == Purpose::embeddings && result.width > 1 && starts_with_words(data)) {
      result.row_names = true;
      result.notes.emplace_back("Passed over the word that starts each row.");
    }
  }

  void doubt_first_row(std::size_t data, TableLayout& result) const {
    const Row& first = rows_[data];
    if (could_be_names(data)) {
      result.notes.push_back(
          formatted("Line {} is read as data; if it names the columns, pass --header yes.", first.line));
    } else if (!result.promised_rows) {
      result.first_counts = parse_counts(first.text, separator_);
    }
  }

  /// Whether a row with numbers in it looks like a header: pandas' column numbers, years, or some words.
  bool could_be_names(std::size_t i) const {
    const Row& row = rows_[i];
    const auto number = std::find_if(row.fields.begin(), row.fields.end(), is_table_number);
    const std::int64_t first = number == row.fields.end() ? 0 : parse_count(*number).value_or(0);
    return has_word_over_number(i) ||
           (row.numbers > 1 && numbers_columns(row, first > 1800 && first < 2200 ? first : 0));
  }

  bool has_word_over_number(std::size_t i) const {
    if (i + 1 == rows_.size()) return false;
    const Row &row = rows_[i], &next = rows_[i + 1];
    for (std::int64_t j = 0; j < std::min(row.used, next.used); ++j) {
      if (is_word(row.fields[j]) && is_table_number(next.fields[j])) return true;
    }
    return false;
  }

  /// Whether the numbers in `row` count up from `next`. From 0, they are pandas' names for columns that have none.
  static bool numbers_columns(const Row& row, std::int64_t next = 0) {
    return std::all_of(row.fields.begin(), row.fields.end(), [&](std::string_view field) {
      return !is_table_number(field) || field == std::to_string(next++);
    });
  }

  /// Whether row `i` could be a header or a title: it has nothing that looks like data.
  bool is_text(std::size_t i) const {
    const Row& row = rows_[i];
    if (row.numbers > 0) {
      return row.fields[0].empty() && numbers_columns(row) && i + 1 < rows_.size() &&
             (parse_count(rows_[i + 1].fields[0]) || is_word(rows_[i + 1].fields[0]));
    }
    for (std::int64_t j = 0; i + 1 < rows_.size() && j < std::min(row.used, rows_[i + 1].used); ++j) {
      if (parse_boolean(row.fields[j]) && parse_boolean(rows_[i + 1].fields[j])) return false;
    }
    const auto like_data = std::count_if(row.fields.begin(), row.fields.end(), [&](std::string_view field) {
      return is_missing(field) || parse_boolean(field) || (row.used == usual_width_ && starts_like_number(field));
    });
    // In "NA,Yes" the label gives the row away, since it comes again beside a number.
    const auto has_same_label = [&](const Row& other) {
      return other.numbers + other.booleans > 0 && other.used == row.used &&
             !std::equal(row.fields.begin(), row.fields.begin() + row.used, other.fields.begin(),
                         [](std::string_view a, std::string_view b) { return a.empty() || a != b; });
    };
    return like_data == 0 ||
           (like_data < std::ssize(row.fields) && std::none_of(rows_.begin() + i + 1, rows_.end(), has_same_label));
  }

  bool starts_with_words(std::size_t from) const {
    const auto words =
        std::count_if(rows_.begin() + from, rows_.end(), [](const Row& r) { return is_word(r.fields[0]); });
    return 2 * static_cast<std::size_t>(words) > rows_.size() - from;
  }

  std::size_t first_data_row() const {
    if (usual_width_ == 0 && source_.purpose == Purpose::list)
      return rows_.size() > 1 && rows_[0].fields[0].empty() ? 1 : 0;
    std::size_t data = start_;
    for (std::size_t i = start_; i < rows_.size(); ++i) {
      const Row& row = rows_[i];
      if (is_text(i)) {
        // A header ends the preamble, so a line of units or of stray text under it is refused, not passed over.
        data = i + 1;
        const bool is_header =
            usual_width_ <= 1 || (separator_ != blanks && row.filled >= usual_width_ && !is_sentence(row));
        if (is_header) break;
      } else if (!is_word(row.fields[0]) || row.filled == usual_width_) {
        break;
      } else if (!starts_with_words(i + 1)) {
        data = i + 1;  // A title with a number in it, such as "Run 3".
      }
    }
    if (data == rows_.size()) {
      refuse("{}:{}: no rows of numbers start at or follow {}; check the file, or name its format with --format", path_,
             rows_[0].line, excerpt(rows_[0].text));
    }
    return data;
  }

  /// A title such as "Results, run three", where the data have no space after their separator.
  bool is_sentence(const Row& row) const {
    const std::string spaced = {separator_, ' '};
    return row.text.find(spaced) != std::string::npos && rows_.back().text.find(spaced) == std::string::npos;
  }

  static std::vector<std::string> names_of(const Fields& fields, std::int64_t count) {
    std::vector<std::string> names(fields.begin(), fields.begin() + count);
    for (auto& name : names) {
      name.erase(std::unique(name.begin(), name.end(), [](char a, char b) { return a == '"' && b == '"'; }),
                 name.end());
    }
    return names;
  }

  /// R's write.table leaves the row names out of the header.
  static bool is_one_short(const Row& header, const TableLayout& layout) {
    return header.used + 1 == layout.width && std::ssize(header.fields) == header.used;
  }

  /// Returns false if the line above the data is a title.
  bool take_header(std::size_t data, TableLayout& result) const {
    const Row& header = rows_[data - 1];
    if (is_one_short(header, result) && starts_with_row_names(data)) {
      result.names = names_of(header.fields, header.used);
      result.names.insert(result.names.begin(), "");
      return result.row_names = true;
    }
    if (header.used != result.width && (separator_ == blanks || header.used < 2 || is_sentence(header))) return false;
    result.width = std::max(header.used, std::min(result.width, std::ssize(header.fields)));
    result.width_line = header.line;
    result.names = names_of(header.fields, result.width);
    result.row_names = result.width > 1 && (result.names[0].empty() || result.names[0] == "Unnamed: 0");
    return true;
  }

  /// Under a header that is one short: whether the first fields are as R writes row names, distinct words or whole
  /// numbers. Where the header could as well be a title, they must be quoted, or words, or 1, 2, 3 and on.
  bool starts_with_row_names(std::size_t data) const {
    const Row& header = rows_[data - 1];
    if (is_text(data - 1) && header.used == 1 && could_be_names(data)) return false;
    if (source_.row_names || source_.header) return source_.row_names.value_or(source_.header == true);
    const bool quoted = rows_[data].text.starts_with('"') && !rows_[data].text.ends_with('"');
    if (!rows_[data].text.starts_with('"') && (header.used < 2 || rows_.size() - data < 2)) return false;
    // A list has no notes in which to say that a column was dropped.
    const bool may_be_title =
        source_.purpose == Purpose::list || (separator_ == blanks ? is_phrase(header) : is_sentence(header));
    std::set<std::string_view> seen;
    return std::all_of(rows_.begin() + data, rows_.end(), [&](const Row& row) {
      const std::string_view name = row.fields[0];
      return seen.insert(name).second &&
             (is_word(name) || name == std::to_string(seen.size()) || ((quoted || !may_be_title) && parse_count(name)));
    });
  }

  /// Words as in "Test matrix", of which only the first has a capital.
  static bool is_phrase(const Row& row) {
    const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
    const std::string_view text = trim(row.text), last = row.fields[row.used - 1];
    return is_capital(text.front()) && last.size() > 2 && !is_capital(last.front());
  }

  /// NumPy's savetxt writes its header as a comment.
  void take_names_from_comment(const Row& first, TableLayout& result) const {
    Fields fields;
    split_fields(first.comment_above, separator_, fields);
    if (!first.comment_above.empty() && std::ssize(fields) == result.width)
      result.names = names_of(fields, result.width);
  }

  const Source& source_;
  std::string path_;
  char separator_;
  std::vector<Row> rows_;
  std::int64_t usual_width_ = 0;
  std::size_t start_ = 0;  // the first row below any line of counts
};

}  // namespace

TableLayout find_layout(const InputFile& file, char separator, const Source& source) {
  return Sample(file, separator, source).layout();
}

}  // namespace tributary::io
