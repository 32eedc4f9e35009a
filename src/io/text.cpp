#include <tributary/io/text.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

namespace tributary::io {
namespace {

/// `text` as C spells numbers: with no plus sign, typeset minus, decimal comma or Fortran's D.
const std::string& in_c_spelling(std::string_view text, char decimal_mark) {
  constexpr std::string_view typeset_minus = "\xE2\x88\x92";
  thread_local std::string plain;  // Keeps its capacity, since some files take this path for every value.
  plain = text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
  if (text.starts_with(typeset_minus)) plain.replace(0, typeset_minus.size(), "-");
  for (char& c : plain) c = c == decimal_mark ? '.' : c == '.' ? decimal_mark : c == 'D' || c == 'd' ? 'e' : c;
  return plain;
}

}  // namespace

std::string_view take_word(std::string_view& text) {
  std::size_t start = 0;
  while (start < text.size() && is_blank(text[start])) ++start;
  std::size_t stop = start;
  while (stop < text.size() && !is_blank(text[stop])) ++stop;
  const auto word = text.substr(start, stop - start);
  text.remove_prefix(stop);
  return word;
}

std::optional<double> parse_number(std::string_view text, char decimal_mark) {
  // Most numbers need no respelling, and trying them costs less than finding that out.
  for (bool respelt = decimal_mark != '.';; respelt = true) {
    const std::string_view plain = respelt ? in_c_spelling(text, decimal_mark) : text;
    double value = 0;
    const auto [stop, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
    if (error != std::errc::invalid_argument && stop == plain.data() + plain.size()) {
      // from_chars does not say at which end a number leaves the range.
      return error == std::errc() ? value : std::strtod(std::string(plain).c_str(), nullptr);
    }
    if (respelt) return {};
  }
}

std::optional<double> parse_boolean(std::string_view text) {
  const std::string word = lower_case(text.substr(0, 6));
  if (word != "true" && word != "false") return {};
  return word == "true" ? 1 : 0;
}

std::optional<std::int64_t> parse_count(std::string_view text) {
  if (text.empty() || !is_digit(text.front())) return {};
  std::int64_t value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || stop != text.data() + text.size()) return {};
  return value;
}

bool is_missing(std::string_view text) {
  constexpr std::array<std::string_view, 15> markers = {"",      "na",      "n/a",    "<na>",  "nan",
                                                        "null",  "?",       ".",      "#n/a",  "#div/0!",
                                                        "#num!", "#value!", "#name?", "#ref!", "#null!"};
  return text.size() <= 7 && std::find(markers.begin(), markers.end(), lower_case(text)) != markers.end();
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return lower;
}

std::string excerpt(std::string_view text) {
  constexpr int longest = 60;
  const std::string start = formatted("{:.{}}", text.substr(0, 4 * std::size_t{longest}), longest);
  return formatted("{:?}", start.size() < text.size() ? start + "..." : start);
}

std::string counted(std::int64_t count, std::string_view noun) {
  return formatted("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace tributary::io
