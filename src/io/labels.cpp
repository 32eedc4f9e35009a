#include <algorithm>

#include <tributary/io/reader.hpp>
#include <tributary/io/text.hpp>

namespace tributary::io {
namespace {

/// Two classes, and the first label too many.
constexpr std::size_t most_labels = 3;

/// One spelling for each number, so that 1, +1 and 1.0 are the same label. Adding zero turns -0 into 0.
std::string number_name(double value) {
  return formatted("{}", value + 0.0);
}

std::string requested_class(const std::vector<SeenLabel>& classes, const std::string& positive) {
  const auto number = parse_number(positive);
  std::string name = number ? number_name(*number) : positive;
  for (const bool exact : {true, false}) {
    for (const SeenLabel& label : classes) {
      if (exact ? label.name == name : lower_case(label.name) == lower_case(name)) return label.name;
    }
  }
  if (classes.size() == 1) return name;
  refuse("--positive {} is not a label; pass {} or {}", excerpt(positive), excerpt(classes[0].name),
         excerpt(classes[1].name));
}

std::string default_class(const std::vector<SeenLabel>& classes) {
  const std::string &a = classes.front().name, &b = classes.back().name;
  if (classes.size() == 1) {
    if (a == "0" || a == "1") return "1";
    refuse("{} is {}, as is every other label; choose another column with --label, or name the class with --positive",
           classes[0].where, excerpt(a));
  }
  const auto x = parse_number(a), y = parse_number(b);
  if (x && y) return *x > *y ? a : b;
  if (x || y) {
    refuse("{} is {}, but the other label is {}; correct one, or say which is positive with --positive",
           classes[1].where, excerpt(b), excerpt(a));
  }
  return std::pair(lower_case(a), a) > std::pair(lower_case(b), b) ? a : b;
}

}  // namespace

LabelCensus merge_labels(const std::vector<LabelCensus>& censuses) {
  std::vector<SeenLabel> classes;
  for (const auto& census : censuses) {
    for (const SeenLabel& label : census) {
      if (std::any_of(classes.begin(), classes.end(), [&](const SeenLabel& c) { return c.name == label.name; }))
        continue;
      if (classes.size() == 2) {
        refuse("{} is {}, a third label after {} and {}; correct it, or choose a column of two classes with --label",
               label.where, excerpt(label.name), excerpt(classes[0].name), excerpt(classes[1].name));
      }
      classes.push_back(label);
    }
  }
  return classes;
}

void LabelCoder::add(const Cell& cell, double value) {
  if (!std::isfinite(value)) {
    refuse("{} is \"{}\", a label that is not finite; correct it or remove the row", locate(path_, cell), value);
  }
  record(cell, value, "");
}

void LabelCoder::add(const Cell& cell, std::string_view text, char decimal_mark) {
  if (const auto value = parse_number(text, decimal_mark)) return add(cell, *value);
  if (is_missing(text)) {
    refuse("{} is {}, a missing label; fill it in or remove the row", locate(path_, cell),
           text.empty() ? "empty" : excerpt(text));
  }
  record(cell, std::nullopt, text);
}

void LabelCoder::record(const Cell& cell, std::optional<double> value, std::string_view text) {
  std::size_t code = 0;
  while (code < seen_.size() && (seen_[code].value != value || seen_[code].text != text)) ++code;
  if (code == seen_.size() && code < most_labels) seen_.push_back({value, std::string(text), locate(path_, cell)});
  codes_.set(cell.row - first_row_, static_cast<double>(code));
}

LabelCensus LabelCoder::census() const {
  LabelCensus all;
  for (const Seen& label : seen_) {
    all.push_back({label.value ? number_name(*label.value) : label.text, label.where});
  }
  return all;
}

template <class Real>
std::string resolve_labels(const std::vector<LabelCensus>& censuses, std::size_t mine,
                           const std::optional<std::string>& positive, std::span<Real> labels) {
  const std::vector<SeenLabel> classes = merge_labels(censuses);
  if (classes.empty()) return "There are no labels.";
  const std::string chosen = positive ? requested_class(classes, *positive) : default_class(classes);
  const LabelCensus& codes = censuses.at(mine);
  for (Real& label : labels) label = codes.at(static_cast<std::size_t>(label)).name == chosen ? 1 : 0;

  const std::string& first = classes.front().name;
  if (classes.size() == 1) {
    return formatted("Every label is {}, the {} class.", excerpt(first), first == chosen ? "positive" : "negative");
  }
  return formatted("The positive class is {} and the negative class is {}.", excerpt(chosen),
                   excerpt(first == chosen ? classes.back().name : first));
}

template std::string resolve_labels(const std::vector<LabelCensus>&, std::size_t, const std::optional<std::string>&,
                                    std::span<float>);
template std::string resolve_labels(const std::vector<LabelCensus>&, std::size_t, const std::optional<std::string>&,
                                    std::span<double>);

}  // namespace tributary::io
