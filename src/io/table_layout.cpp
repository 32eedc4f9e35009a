#include <algorithm>
#include <map>
#include <set>

#include <tributary/io/table.hpp>
#include <tributary/io/text.hpp>

namespace tributary::io {
namespace {

bool is_number(std::string_view field) {
  return parse_number(field) || parse_number(field, ',');
}
bool is_word(std::string_view field) {
  return !is_number(field) && !is_missing(field);
}

/// A field that was probably meant as a number, such as "12kg".
bool starts_like_number(std::string_view field) {
  const std::size_t first = field.find_first_not_of("+-.");
  return first != std::string_view::npos && is_digit(field[first]);
}

/// The key of the greatest value; of equals, the greatest key.
std::int64_t heaviest(const std::map<std::int64_t, std::int64_t>& weights) {
  const auto lighter = [](const auto& a, const auto& b) { return a.second < b.second; };
  return weights.empty() ? 0 : std::max_element(weights.rbegin(), weights.rend(), lighter)->first;
}

/// How well `separator` explains the lines: the digits that it turns into numbers, in lines of the commonest width.
/// It is -1 if the separator splits too few lines.
std::int64_t score(const std::vector<std::string>& lines, char separator) {
  std::map<std::int64_t, std::int64_t> digits_by_width;
  std::size_t split = 0;
  Fields fields;
  for (const auto& line : lines) {
    split_fields(line, separator, fields);
    std::int64_t digits = 0;
    bool plausible = true;
    for (const auto field : fields) {
      if (is_number(field)) {
        digits += std::count_if(field.begin(), field.end(), is_digit);
      } else if (separator == blanks && field.find_first_of(",;|") != std::string_view::npos) {
        plausible = false;
      }
    }
    split += fields.size() > 1 ? 1 : 0;
    if (plausible && (fields.size() > 1 || separator == blanks)) digits_by_width[std::ssize(fields)] += digits;
  }
  const std::int64_t digits = digits_by_width[heaviest(digits_by_width)];
  return separator == blanks || digits > 0 || split == lines.size() ? digits : -1;
}

char find_separator(const InputFile& file, const std::string& format) {
  if (format == "tsv") return '\t';
  if (format == "whitespace") return blanks;
  const auto lines = first_lines(file, [](std::string_view line) { return !is_comment(line); });
  // The earliest of equals wins, so "1,5" is two numbers and an empty field between tabs is noticed.
  char best = ',';
  std::int64_t best_score = -1;
  for (const char separator : std::string_view(format == "csv" ? ";," : "\t;,| ")) {
    if (const std::int64_t points = score(lines, separator); points > best_score) best = separator, best_score = points;
  }
  const bool one_column_of_text = best == blanks && best_score == 0 && lines.size() > 1 &&
                                  lines.back().find_first_of("0123456789") == std::string::npos;
  return one_column_of_text ? no_separator : best;
}

/// One of the first records.
struct Row {
  std::int64_t line = 0;
  std::string text, comment_above;
  Fields fields = {};
  std::int64_t used = 0;  ///< fields up to the last that is not empty
  std::int64_t filled = 0, numbers = 0;
};

class Sample {
 public:
  Sample(const InputFile& file, char separator) : path_(file.path()), separator_(separator) {
    RecordReader reader(file, separator);
    std::size_t bytes = 0;
    for (std::string_view record; !sample_is_full(rows_.size(), bytes) && reader.next(record); bytes += record.size()) {
      rows_.push_back({reader.line, std::string(record), reader.comment_above});
    }
    if (rows_.empty()) refuse("{} has no rows of data; check the step that wrote it", path_);
    std::map<std::int64_t, std::int64_t> numbers_by_width;
    for (Row& row : rows_) {
      split_fields(row.text, separator, row.fields);
      for (std::int64_t i = 0; i < std::ssize(row.fields); ++i) {
        if (!row.fields[i].empty()) row.used = i + 1, ++row.filled;
        row.numbers += is_number(row.fields[i]) ? 1 : 0;
      }
      if (row.numbers > 0) numbers_by_width[row.used] += row.numbers;
    }
    usual_width_ = heaviest(numbers_by_width);
  }

  TableLayout layout(Purpose purpose) const {
    TableLayout result;
    result.separator = separator_;
    const std::size_t data = first_data_row(purpose);
    const Row& first = rows_[data];
    result.first_line = result.width_line = first.line;
    for (std::size_t i = data; i < rows_.size(); ++i) {
      result.width = std::max(result.width, std::min(rows_[i].used, std::ssize(first.fields)));
    }
    result.width = std::max<std::int64_t>(result.width, 1);

    const bool has_header = data > 0 && take_header(data, result);
    if (!has_header && data == 0) take_names_from_comment(first, result);
    if (const std::size_t titles = has_header ? data - 1 : data; titles > 0) {
      // A list has no notes in which to say what was passed over.
      if (purpose == Purpose::list) {
        refuse("{}:{}: {} is neither values nor a header that fits them; remove it, or start it with #", path_,
               rows_[0].line, excerpt(rows_[0].text));
      }
      result.notes.push_back(formatted("Passed over {}, from line {}: {}.", counted(titles, "title line"),
                                       rows_[0].line, excerpt(rows_[0].text)));
    }
    if (std::ssize(first.fields) > result.width)
      result.notes.emplace_back("Passed over the empty field that ends each row.");
    if (result.row_names) {
      result.notes.emplace_back("Dropped the unnamed first column, which holds row names.");
    } else if (purpose == Purpose::embeddings && result.width > 1 && starts_with_words(data)) {
      result.row_names = true;
      result.notes.emplace_back("Passed over the word that starts each row.");
    } else if (result.names.empty() && first.numbers > 2 && first.numbers == result.width && numbers_columns(first)) {
      result.notes.push_back(
          formatted("Line {} is read as data; if it is pandas' column numbers, start it with #.", first.line));
    }
    return result;
  }

 private:
  /// Whether the numbers in `row` are 0, 1, 2 and so on: pandas' names for columns that have none.
  static bool numbers_columns(const Row& row) {
    std::int64_t next = 0;
    return std::all_of(row.fields.begin(), row.fields.end(),
                       [&](std::string_view field) { return !is_number(field) || field == std::to_string(next++); });
  }

  /// Whether row `i` could be a header or a title: it has nothing that looks like data.
  bool is_text(std::size_t i) const {
    const Row& row = rows_[i];
    if (row.numbers > 0) {
      return row.fields[0].empty() && numbers_columns(row) && i + 1 < rows_.size() &&
             (parse_count(rows_[i + 1].fields[0]) || is_word(rows_[i + 1].fields[0]));
    }
    const auto like_data = std::count_if(row.fields.begin(), row.fields.end(), [&](std::string_view field) {
      return is_missing(field) || (row.used == usual_width_ && starts_like_number(field));
    });
    // In "NA,Yes" the label gives the row away, since it comes again beside a number.
    const auto has_same_label = [&](const Row& other) {
      return other.numbers > 0 && other.used == row.used &&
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

  std::size_t first_data_row(Purpose purpose) const {
    if (usual_width_ == 0 && purpose == Purpose::list) return rows_.size() > 1 && rows_[0].fields[0].empty() ? 1 : 0;
    std::size_t data = 0;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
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

  /// Returns false if the line above the data is a title.
  bool take_header(std::size_t data, TableLayout& result) const {
    const Row& header = rows_[data - 1];
    if (!is_text(data - 1)) return false;
    // R's write.table leaves the row names out of the header.
    if (header.used + 1 == result.width && std::ssize(header.fields) == header.used && starts_with_row_names(data)) {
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

  /// Whether the first fields are as R writes row names: distinct words, or 1, 2, 3 and on. Under a header of one word,
  /// which could as well be a title, they must be quoted.
  bool starts_with_row_names(std::size_t data) const {
    const bool quoted = rows_[data].text.starts_with('"');
    if (!quoted && (rows_[data - 1].used < 2 || rows_.size() - data < 3)) return false;
    std::set<std::string_view> seen;
    return std::all_of(rows_.begin() + data, rows_.end(), [&](const Row& row) {
      const std::string_view name = row.fields[0];
      return seen.insert(name).second && (is_word(name) || name == std::to_string(seen.size()) ||
                                          (quoted && !row.text.ends_with('"') && parse_count(name)));
    });
  }

  /// NumPy's savetxt writes its header as a comment.
  void take_names_from_comment(const Row& first, TableLayout& result) const {
    Fields fields;
    split_fields(first.comment_above, separator_, fields);
    if (!first.comment_above.empty() && std::ssize(fields) == result.width)
      result.names = names_of(fields, result.width);
  }

  std::string path_;
  char separator_;
  std::vector<Row> rows_;
  std::int64_t usual_width_ = 0;  // of the rows that hold most of the numbers; 0 without numbers
};

}  // namespace

TableLayout find_layout(const InputFile& file, const std::string& format, Purpose purpose) {
  return Sample(file, find_separator(file, format)).layout(purpose);
}

}  // namespace tributary::io
