#include <tributary/io/text.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

namespace tributary::io {
namespace {

/// Handles what from_chars leaves out: a plus sign, a typeset minus, a decimal comma, Fortran's D, and range errors.
std::optional<double> parse_unusual(std::string_view text, char decimal_mark) {
  constexpr std::string_view typeset_minus = "\xE2\x88\x92";
  const bool negative = text.starts_with(typeset_minus);
  if (negative || text.starts_with('+')) {
    text.remove_prefix(negative ? typeset_minus.size() : 1);
    if (text.starts_with('-')) return {};
  }
  thread_local std::string plain;  // Keeps its capacity, since some files take this path for every value.
  plain = text;
  for (char& c : plain) {
    if (c == '.' && decimal_mark != '.') return {};
    c = c == decimal_mark ? '.' : c == 'D' || c == 'd' ? 'e' : c;
  }
  double value = 0;
  const auto [stop, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  if (error == std::errc::invalid_argument || stop != plain.data() + plain.size()) return {};
  if (error == std::errc::result_out_of_range) value = std::strtod(plain.c_str(), nullptr);
  return negative ? -value : value;
}

/// The length of the printable UTF-8 character that starts `text`, or 0.
std::size_t printable_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U; };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7F ? 1 : 0;
  if (byte(0) < 0xC2 || byte(0) > 0xF4) return 0;
  const std::size_t length = byte(0) < 0xE0 ? 2 : byte(0) < 0xF0 ? 3 : 4;
  std::uint32_t code = byte(0) & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte(i) & 0x3F);
  }
  const std::uint32_t least = length == 2 ? 0xA1 : length == 3 ? 0x800 : 0x10000;
  return code >= least && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? length : 0;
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

std::optional<double> parse_any_number(std::string_view text, char decimal_mark) {
  if (text.empty()) return {};
  if (decimal_mark == '.') {
    double value = 0;
    const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc() && stop == text.data() + text.size()) return value;
  }
  return parse_unusual(text, decimal_mark);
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
  constexpr std::size_t longest = 60;
  std::string shown = "\"";
  while (!text.empty() && shown.size() <= longest) {
    const std::size_t length = printable_length(text);
    shown += length > 0 ? text.substr(0, length) : formatted("\\x{:02X}", static_cast<unsigned char>(text.front()));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return shown + (text.empty() ? "\"" : "...\"");
}

std::string counted(std::int64_t count, std::string_view noun) {
  return formatted("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace tributary::io
