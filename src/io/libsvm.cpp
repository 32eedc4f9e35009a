#include <tributary/io/reader.hpp>
#include <tributary/io/text.hpp>

namespace tributary::io {
namespace {

/// Moves to the next line with data, and parts its label, which may be absent, from its features.
bool next_example(LineReader& lines, std::string_view& label, std::string_view& features) {
  for (std::string_view line; lines.next(line);) {
    features = line = trim(line.substr(0, line.find('#')));
    if (line.empty()) continue;
    label = take_word(features);
    if (contains(label, ':')) label = "", features = line;
    return true;
  }
  return false;
}

class LibsvmReader final : public Reader {
 public:
  LibsvmReader(const Source& source, const SharedFile& input) : Reader(input) {
    if (source.label && *source.label != "first") {
      refuse("{} is a LIBSVM file, whose labels start its lines; leave out --label", source.path);
    }
    LineReader lines(*file);
    std::int64_t greatest = -1;
    bool has_queries = false;
    for (std::string_view label, features; next_example(lines, label, features); ++rows) {
      has_queries |= for_each_feature(lines, features, [&](std::int64_t index, std::string_view) {
        first_index_ = std::min(first_index_, index);
        greatest = std::max(greatest, index);
      });
    }
    if (greatest < 0) refuse("{} has no index:value pairs, so it is not LIBSVM; leave out --format", source.path);
    require_possible(source.path, rows, greatest);
    Source unlabelled = source;
    unlabelled.purpose = Purpose::matrix;
    columns = Columns(unlabelled, greatest + 1 - first_index_);
    description = "a LIBSVM file";
    notes.emplace_back(source.purpose == Purpose::labelled ? "The label starts each line."
                                                           : "Passed over the label that starts each line.");
    if (first_index_ == 0) notes.emplace_back("Indices count from 0, since the file has an index 0.");
    if (has_queries) notes.emplace_back("Passed over the query ids (qid).");
  }

  void read(const Sink& sink) const override {
    sink.fill_with_zeros();
    LineReader lines(*file);
    std::string_view label, features;
    for (std::int64_t row = 0; row < sink.end_row() && next_example(lines, label, features); ++row) {
      if (!sink.has_row(row)) continue;
      if (sink.labels != nullptr) {
        if (contains(label, ',')) refuse("{}: {} is a list of labels; keep one", lines.where(), excerpt(label));
        sink.labels->add({lines.number(), row, -1}, label);
      }
      for_each_feature(lines, features, [&](std::int64_t index, std::string_view text) {
        const std::int64_t feature = columns.feature(index - first_index_);
        if (!sink.has_feature(feature)) return;
        const double value = parse_number(text).value_or(HUGE_VAL);
        if (!sink.values.can_hold(value)) refuse_value({lines.number(), row, index - first_index_}, text);
        sink.values.set(sink.index(row, feature), value);
      });
    }
  }

 private:
  /// Returns whether the line has one of SVMlight's query ids.
  template <class Visit>
  static bool for_each_feature(const LineReader& lines, std::string_view features, const Visit& visit) {
    std::string_view pair = take_word(features);
    const bool has_query = pair.starts_with("qid:");
    if (has_query) pair = take_word(features);
    for (std::int64_t previous = -1; !pair.empty(); pair = take_word(features)) {
      const std::size_t colon = std::find(pair.begin(), pair.end(), ':') - pair.begin();
      const auto index = colon < pair.size() ? parse_count(pair.substr(0, colon)) : std::nullopt;
      if (!index)
        refuse("{}: {} is not index:value; correct it, or start a comment with #", lines.where(), excerpt(pair));
      if (*index <= previous) {
        refuse("{}: {} follows index {}; list each index once, in ascending order", lines.where(), excerpt(pair),
               previous);
      }
      previous = *index;
      visit(*index, pair.substr(colon + 1));
    }
    return has_query;
  }

  std::int64_t first_index_ = 1;
};

}  // namespace

std::unique_ptr<Reader> open_libsvm(const Source& source, const SharedFile& file) {
  return std::make_unique<LibsvmReader>(source, file);
}

}  // namespace tributary::io
