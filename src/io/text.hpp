#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tributary/io/format.hpp>
#include <tributary/io/input_error.hpp>

/// Numbers and words as files spell them, and as messages show them.
namespace tributary::io {

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<const Args&...> message, const Args&... args) {
  throw InputError(formatted(message, args...));
}

inline bool is_blank(char c) {
  return c == ' ' || c == '\t';
}
inline bool is_digit(char c) {
  return c >= '0' && c <= '9';
}
inline bool contains(std::string_view text, char c) {
  return text.find(c) != std::string_view::npos;
}

inline std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

/// Removes the first blank-separated word from `text` and returns it. It is empty when none is left.
std::string_view take_word(std::string_view& text);

/// The general case of `parse_number`.
std::optional<double> parse_any_number(std::string_view text, char decimal_mark);

/// The nearest double, if all of `text` is one number. "inf", "nan" and overflow give values that are not finite.
inline std::optional<double> parse_number(std::string_view text, char decimal_mark = '.') {
  // Short decimals are most of most files. Their digits and scale are exact, so one division rounds correctly.
  constexpr std::size_t exact_digits = 15;
  if (text.empty() || text.size() > exact_digits) return parse_any_number(text, decimal_mark);
  const bool negative = text.front() == '-';
  std::int64_t digits = 0, scale = 1;
  std::size_t i = negative ? 1 : 0;
  for (; i < text.size() && is_digit(text[i]); ++i) digits = 10 * digits + (text[i] - '0');
  if (i == text.size() && !negative) return static_cast<double>(digits);
  if (i < text.size() && text[i] == decimal_mark) {
    for (++i; i < text.size() && is_digit(text[i]); ++i, scale *= 10) digits = 10 * digits + (text[i] - '0');
  }
  if (i < text.size() || !is_digit(text.back())) return parse_any_number(text, decimal_mark);
  return static_cast<double>(digits) / static_cast<double>(negative ? -scale : scale);
}

/// The value of a whole number that has no sign.
std::optional<std::int64_t> parse_count(std::string_view text);

/// Whether `text` is empty, or is what R, pandas or a spreadsheet writes in place of a value.
bool is_missing(std::string_view text);

std::string lower_case(std::string_view text);

/// The start of `text` in quotes, as valid UTF-8 with no control character, so that it is safe to print.
std::string excerpt(std::string_view text);

/// "1 row", "2 rows".
std::string counted(std::int64_t count, std::string_view noun);

}  // namespace tributary::io
