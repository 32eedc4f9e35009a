#include <algorithm>

#include <tributary/io/table.hpp>
#include <tributary/io/text.hpp>

namespace tributary::io {
namespace {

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
      if (is_table_number(field)) {
        digits += std::count_if(field.begin(), field.end(), is_digit);
      } else if (parse_boolean(field)) {
        ++digits;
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

}  // namespace

std::int64_t heaviest(const std::map<std::int64_t, std::int64_t>& weights) {
  const auto lighter = [](const auto& a, const auto& b) { return a.second < b.second; };
  return weights.empty() ? 0 : std::max_element(weights.rbegin(), weights.rend(), lighter)->first;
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

}  // namespace tributary::io
