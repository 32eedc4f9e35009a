// Other tables are told from their numbers, of which this one may have none. So here the separator is the one that
// makes most lines equally wide, and the label's column shows whether there is a header.
#include <tributary/io/categories.hpp>

#include <algorithm>

#include <tributary/io/formats.hpp>
#include <tributary/io/table.hpp>

namespace tributary::io {
namespace {

/// FNV-1a of 64 bits, whose halves are folded since its low bits mix poorly.
std::int32_t id_of_category(std::string_view text, std::int32_t vocab) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return static_cast<std::int32_t>((hash ^ hash >> 32) % vocab);
}

bool is_column_name(const std::string& spelling) {
  return spelling != "first" && spelling != "last" && !parse_count(spelling);
}

class CategoryTable {
 public:
  CategoryTable(const Source& source, const InputFile& file) : source_(source), file_(file) {
    choose_separator();
    std::size_t bytes = 0;
    visit_rows([&](std::int64_t line, const Fields& fields) {
      for (const auto field : fields) bytes += field.size();
      sample_.push_back({line, {fields.begin(), fields.end()}});
      return !sample_is_full(sample_.size(), bytes);
    });
    if (sample_.empty()) refuse("{} has no rows of data; check the step that wrote it", file_.path());
    pass_titles();
    settle_header();
  }

  Categories read(const std::optional<std::string>& positive, std::int32_t vocab, std::int64_t most_rows) const {
    Categories result;
    std::int64_t seen = 0, empty = 0;
    visit_rows([&](std::int64_t, const Fields&) { return ++seen <= most_rows; });
    if (seen == 0) refuse("{} has no rows below its header; check the step that wrote it", file_.path());
    result.columns = columns_.features();
    result.labels.resize(std::min(seen, most_rows));
    LabelCoder coder(file_.path(), 0, Reals(result.labels.data()));
    visit_rows([&](std::int64_t line, const Fields& fields) {
      require_width(line, std::ssize(fields));
      for (std::int64_t column = 0; column < width_; ++column) {
        if (columns_.feature(column) < 0) continue;
        result.ids.push_back(fields[column].empty() ? -1 : id_of_category(fields[column], vocab));
        empty += fields[column].empty() ? 1 : 0;
      }
      coder.add({line, result.rows, columns_.label()}, fields[columns_.label()]);
      return ++result.rows < std::ssize(result.labels);
    });
    result.notes = {formatted("Read {}{} of {}: {} of categories, with {}.", seen > most_rows ? "the first " : "",
                              counted(result.rows, "row"), file_.path(), counted(result.columns, "column"),
                              counted(empty, "empty cell"))};
    for (const auto& own : {notes_, columns_.notes()}) result.notes.insert(result.notes.end(), own.begin(), own.end());
    result.notes.push_back(resolve_labels<float>({coder.census()}, 0, positive, result.labels));
    return result;
  }

 private:
  struct Line {
    std::int64_t number;
    std::vector<std::string> fields;
  };

  void choose_separator() {
    const auto lines = first_lines(file_, [](std::string_view) { return true; });
    const std::map<std::string, std::string_view> fixed{{"tsv", "\t"}, {"csv", ";,"}, {"whitespace", " "}};
    std::pair<std::int64_t, std::int64_t> best{0, 0};  // the lines that agree, and their width
    Fields fields;
    for (const char separator : fixed.contains(source_.format) ? fixed.at(source_.format) : "\t;,| ") {
      if (separator == blanks && 2 * best.first >= std::ssize(lines)) break;  // categories often hold spaces
      std::map<std::int64_t, std::int64_t> by_width;
      for (const auto& line : lines) {
        split_fields(line, separator, fields);
        if (fields.size() > 1) ++by_width[std::ssize(fields)];
      }
      const std::int64_t width = heaviest(by_width);
      if (const std::pair own{by_width[width], width}; own > best) best = own, separator_ = separator;
    }
    width_ = best.second;
    if (width_ < 2) refuse("{} has one column, but needs a label and a category; check its separator", file_.path());
  }

  /// Calls `visit(line, fields)` until it returns false. A category may start with #, so a line as wide as the table is
  /// a comment only if a space follows that.
  template <class Visit>
  void visit_rows(Visit visit) const {
    RecordReader reader(file_, separator_, 0);
    Fields fields;
    for (std::string_view record; reader.next(record);) {
      if (reader.line < first_line_) continue;
      split_fields(record, separator_, fields);
      while (std::ssize(fields) > width_ && fields.back().empty()) fields.pop_back();
      if (is_comment(record) && (std::ssize(fields) != width_ || record.starts_with("# "))) continue;
      if (!visit(reader.line, fields)) return;
    }
  }

  void require_width(std::int64_t line, std::int64_t width) const {
    if (width == width_) return;
    refuse("{}:{}: this line has {}, but most have {}; correct it, or start it with \"# \" if it is not data",
           file_.path(), line, counted(width, "column"), width_);
  }

  /// Whether the cell could be a value of its column: a number, or a word that comes again, which a rare class is slow
  /// to.
  bool is_value(const Line& line, std::int64_t column) const {
    constexpr std::int64_t patience = 100'000;
    bool is_found = is_table_number(line.fields[column]) || parse_boolean(line.fields[column]);
    visit_rows([&](std::int64_t number, const Fields& fields) {
      is_found |= number > line.number && column < std::ssize(fields) && fields[column] == line.fields[column];
      return !is_found && number < patience;
    });
    return is_found;
  }

  /// Titles end at the line that names the label. Without one, a title is a line with text in its first cell alone.
  void pass_titles() {
    const std::string label = lower_case(source_.label.value_or("last"));
    const auto is_filled = [](const std::string& field) { return !field.empty(); };
    auto top = std::find_if(sample_.begin(), sample_.end(), [&](const Line& line) {
      const auto is_label = [&](const std::string& field) { return lower_case(field) == label; };
      return is_column_name(label) && std::count_if(line.fields.begin(), line.fields.end(), is_filled) > 1 &&
             std::any_of(line.fields.begin(), line.fields.end(), is_label);
    });
    if (top == sample_.end()) {
      top = std::find_if(sample_.begin(), sample_.end() - 1, [&](const Line& line) {
        return std::any_of(line.fields.begin() + 1, line.fields.end(), is_filled) || is_value(line, 0);
      });
    }
    if (top == sample_.begin()) return;
    notes_.push_back(formatted("Passed over {}, from line {}: {}.", counted(top - sample_.begin(), "title line"),
                               sample_[0].number, excerpt(sample_[0].fields[0])));
    sample_.erase(sample_.begin(), top);
  }

  void settle_header() {
    Line& top = sample_.front();
    const auto ends_empty = [&](const Line& line) {
      return std::ssize(line.fields) < width_ || line.fields[width_ - 1].empty();
    };
    while (width_ > 2 && std::all_of(sample_.begin(), sample_.end(), ends_empty)) {
      if (std::ssize(top.fields) == width_--) top.fields.pop_back();
    }
    require_width(top.number, std::ssize(top.fields));
    const bool has_header = source_.header ? *source_.header : is_header(top);
    const bool has_row_names = source_.row_names.value_or(has_header && top.fields.front().empty());
    columns_ = Columns(source_, width_, has_header ? top.fields : std::vector<std::string>(), has_row_names);
    if (columns_.features() == 0) refuse("{} has no column of categories left; check --drop", file_.path());
    first_line_ = top.number + (has_header ? 1 : 0);
    notes_.push_back(has_header ? formatted("The header is line {}.", top.number) : "There is no header.");
    if (has_row_names) notes_.emplace_back("Dropped the first column, which holds row names.");
  }

  bool is_header(const Line& top) const {
    if (is_column_name(source_.label.value_or("last"))) return true;
    if (std::any_of(source_.drop.begin(), source_.drop.end(), is_column_name)) return true;
    const std::int64_t label = Columns(source_, width_, {}, source_.row_names.value_or(false)).label();
    return label >= 0 && (top.fields[label].empty() ? label == 0 : !is_value(top, label));
  }

  const Source& source_;
  const InputFile& file_;
  char separator_ = ',';
  std::int64_t width_ = 0, first_line_ = 0;
  std::vector<Line> sample_;
  Columns columns_;
  std::vector<std::string> notes_;
};

}  // namespace

Categories read_categories(const Source& source, const std::optional<std::string>& positive, std::int32_t vocab,
                           std::int64_t most_rows) {
  const Content content(source);
  if (content.format != "table" && content.format != "csv" && content.format != "tsv" &&
      content.format != "whitespace") {
    refuse("{} is in the {} format, but categories come from a table of text; save them as CSV", source.path,
           content.format);
  }
  return CategoryTable(source, *content.file).read(positive, vocab, most_rows);
}

}  // namespace tributary::io
