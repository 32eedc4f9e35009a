#include <tributary/io/records.hpp>

#include <algorithm>
#include <array>

#include <tributary/io/text.hpp>

namespace tributary::io {
namespace {

bool has_odd_quotes(std::string_view text) {
  return contains(text, '"') && std::count(text.begin(), text.end(), '"') % 2 != 0;
}

/// The quote that closes the one at `open`, or `end`.
const char* closing_quote(const char* open, const char* end) {
  const char* quote = std::find(open + 1, end, '"');
  while (end - quote > 1 && quote[1] == '"') quote = std::find(quote + 2, end, '"');
  return quote;
}

/// The single quote that closes the one at `open` and ends its field, or null: it may as well be an apostrophe.
const char* closing_single_quote(const char* open, const char* end, char separator) {
  for (const char* quote = open; (quote = std::find(quote + 1, end, '\'')) != end;) {
    const char* after = quote + 1;
    while (after != end && *after == ' ' && separator != blanks) ++after;
    if (after == end || *after == separator || (separator == blanks && is_blank(*after))) return quote;
    if (quote[-1] == separator || is_blank(quote[-1])) break;
  }
  return nullptr;
}

/// The common case of `split_fields`. Fields vary in length unpredictably, so the search for them does not branch.
void split_unquoted(std::string_view record, char separator, Fields& fields) {
  std::array<std::size_t, 256> stops;
  std::size_t start = 0;
  for (std::size_t block = 0; block < record.size(); block += stops.size()) {
    std::size_t found = 0;
    for (std::size_t i = block, end = std::min(block + stops.size(), record.size()); i < end; ++i) {
      stops[found] = i;
      found += record[i] == separator ? 1 : 0;
    }
    for (std::size_t k = 0; k < found; start = stops[k++] + 1) {
      const auto field = trim({record.data() + start, stops[k] - start});
      fields.emplace_back(field.data(), field.size());
    }
  }
  fields.push_back(trim(record.substr(start)));
}

}  // namespace

void split_words(std::string_view line, Fields& words) {
  words.clear();
  for (auto word = take_word(line); !word.empty(); word = take_word(line)) words.emplace_back(word.data(), word.size());
}

bool split_fields(std::string_view record, char separator, Fields& fields) {
  fields.clear();
  if (separator != blanks && !contains(record, '"') && !contains(record, '\'')) {
    split_unquoted(record, separator, fields);
    return true;
  }
  if (separator == blanks) record = trim(record);
  const char other_separator = separator == blanks ? '\t' : separator;
  const char* const end = record.data() + record.size();
  bool closed = true;
  for (const char* at = record.data();; ++at) {
    while (at != end && is_blank(*at) && (separator == blanks || *at != separator)) ++at;
    const char* const start = at;
    const char* quote = nullptr;
    if (at != end && *at == '"') {
      at = quote = closing_quote(at, end);
      closed = quote != end;
    } else if (at != end && *at == '\'') {
      quote = closing_single_quote(at, end, separator);
      if (quote != nullptr) at = quote;
    }
    while (at != end && *at != separator && *at != other_separator) ++at;
    const char* stop = at;
    while (stop != start && is_blank(stop[-1])) --stop;
    if (quote != nullptr && stop - quote == 1) {
      fields.push_back(trim({start + 1, quote}));
    } else {
      fields.emplace_back(start, stop);
    }
    if (at == end) return closed;
  }
}

std::vector<std::int64_t> parse_counts(std::string_view line, char separator) {
  Fields fields;
  split_fields(line, separator, fields);
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  std::vector<std::int64_t> counts;
  if (fields.size() < 2 || fields.size() > 3) return {};
  for (const auto field : fields) counts.push_back(parse_count(field).value_or(-1));
  if (std::find(counts.begin(), counts.end(), -1) != counts.end()) return {};
  return counts;
}

bool is_comment(std::string_view line) {
  line = trim(line);
  if (line.starts_with('#')) return !is_missing(line.substr(0, line.find_first_of(",;|\t ")));
  return line.starts_with('%') || line.starts_with("//");
}

bool RecordReader::next(std::string_view& record) {
  comment_above.clear();
  while (lines_.next(record)) {
    line = lines_.number();
    if (line < comments_end_ && is_comment(record)) {
      ++comments;
      comment_above = record.substr(std::min(record.find_first_not_of("#%/ "), record.size()));
    } else if (std::all_of(record.begin(), record.end(), [&](char c) { return c == separator_ || is_blank(c); })) {
      ++empty_rows;
    } else {
      if (has_odd_quotes(record) && !split_fields(record, separator_, scratch_)) join_quoted_lines(record);
      return true;
    }
  }
  return false;
}

void RecordReader::join_quoted_lines(std::string_view& record) {
  joined_ = record;
  do {
    if (!lines_.next(record) || joined_.size() + record.size() > max_line_bytes) {
      refuse("{}:{}: a quote in {} is never closed; close or remove it", file_.path(), line,
             excerpt(joined_.substr(0, joined_.find('\n'))));
    }
    (joined_ += '\n') += record;
  } while (!has_odd_quotes(record));
  record = joined_;
}

}  // namespace tributary::io
