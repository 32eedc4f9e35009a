#include <algorithm>
#include <array>
#include <utility>

#include <tributary/io/npy.hpp>
#include <tributary/io/reader.hpp>
#include <tributary/io/table.hpp>
#include <tributary/io/text.hpp>

namespace tributary::io {
namespace {

using Lines = std::vector<std::string>;

void refuse_foreign_formats(const InputFile& file) {
  struct Foreign {
    std::string_view magic, kind, remedy;
  };
  constexpr std::array<Foreign, 9> known = {{
      {"\x1F\x8B", "compressed with gzip", "unpack it first"},
      {"BZh9", "compressed with bzip2", "unpack it first"},
      {"\xFD\x37zXZ", "compressed with xz", "unpack it first"},
      {"\x28\xB5\x2F\xFD", "compressed with zstd", "unpack it first"},
      {"PK\x03\x04", "a zip archive, such as .npz or .xlsx", "unpack it, or save the data as .npy or CSV"},
      {"\x89HDF", "an HDF5 file", "save the data as .npy"},
      {"PAR1\x15", "a Parquet file", "save the data as .npy or CSV"},
      {"MATLAB 5.0", "a MATLAB file", "save the data as CSV"},
      {"version https://git-lfs", "a Git LFS pointer", "fetch the data with git lfs pull"},
  }};
  const std::string head = file.head(32);
  for (const auto& foreign : known) {
    if (head.starts_with(foreign.magic)) refuse("{} is {}; {}", file.path(), foreign.kind, foreign.remedy);
  }
}

bool is_feature(std::string_view word) {
  const std::size_t colon = word.find(':');
  return colon != std::string_view::npos && word.find_first_of(":,;", colon + 1) == std::string_view::npos &&
         (word.starts_with("qid:") || parse_count(word.substr(0, colon)));
}

/// The first line that has more than a label decides, below any line of counts. "Saved 12:30" is a title.
bool is_libsvm(const Lines& lines) {
  bool may_be_counts = true;
  for (std::string_view line : lines) {
    line = line.substr(0, line.find('#'));
    if (!trim(line).empty() && std::exchange(may_be_counts, false) && !parse_counts(line, blanks).empty()) continue;
    const auto label = take_word(line), first = take_word(line), second = take_word(line);
    if (first.empty()) continue;
    return is_feature(first) && (second.empty() ? parse_number(label) || is_feature(label) : is_feature(second));
  }
  return false;
}

bool is_word_then_numbers(const Fields& words) {
  const auto is_number = [](std::string_view word) { return parse_number(word).has_value(); };
  if (words.size() < 2 || is_number(words[0])) return false;
  // Lone punctuation is a word, but "NA" and "1;" are fields of a table.
  if (words[0].size() > 1 && (is_missing(words[0]) || contains(",;|", words[0].back()))) return false;
  return std::all_of(words.begin() + 1, words.end(), is_number);
}

/// Tells word vectors from a plain table of numbers, which they resemble wherever a word is a number.
std::string embedding_format(const Lines& lines) {
  Fields first, words;
  split_words(lines[0], first);
  std::size_t worded = 0, like_first = 0;
  for (const auto& line : lines) {
    split_words(line, words);
    worded += is_word_then_numbers(words) ? 1 : 0;
    like_first += words.size() == first.size() ? 1 : 0;
  }
  if (lines.size() > 1 && first.size() == 2 && parse_count(first[0]) && parse_count(first[1])) {
    split_words(lines[1], words);
    // Two whole numbers above rows of two are a table's first row, unless words follow.
    if (words.size() > 2 ? parse_count(first[1]) == std::ssize(words) - 1 || worded > 0 : 2 * worded >= lines.size()) {
      return "word2vec";
    }
  }
  const bool mostly_worded = 2 * worded >= lines.size() && parse_number(first.back());
  const bool led_by_word = is_word_then_numbers(first) && first.size() > 2 && like_first == lines.size();
  return mostly_worded || led_by_word ? "glove" : "table";
}

}  // namespace

std::vector<std::string> format_names() {
  return {"auto", "table", "csv", "tsv", "whitespace", "libsvm", "npy", "mtx", "glove", "word2vec"};
}

std::string choose_format(const Source& source, const InputFile& file) {
  const auto names = format_names();
  if (std::find(names.begin(), names.end(), source.format) == names.end()) {
    refuse("--format {} is unknown; choose from {}", excerpt(source.format), joined(names, ", "));
  }
  refuse_foreign_formats(file);
  if (source.format != "auto") return source.format;
  if (file.head(std::ssize(npy_magic)) == npy_magic) return "npy";

  const Lines lines = first_lines(file, [](std::string_view) { return true; });
  if (lines.empty()) refuse("{} has only blank lines; check the step that wrote it", file.path());
  // A damaged or misplaced banner counts: as a table, the file would read without complaint.
  const auto has_banner = [](const std::string& line) {
    return lower_case(line.substr(0, 40)).find("%matrixmarket") != std::string::npos;
  };
  if (std::any_of(lines.begin(), lines.end(), has_banner)) return "mtx";
  if (source.purpose != Purpose::list && is_libsvm(lines)) return "libsvm";
  return source.purpose == Purpose::embeddings ? embedding_format(lines) : "table";
}

std::unique_ptr<Reader> open_reader(const Source& source, const SharedFile& file, const std::string& format) {
  auto reader = [&]() -> std::unique_ptr<Reader> {
    if (format == "npy") return open_npy(source, file);
    if (format == "mtx") return open_matrix_market(source, file);
    if (format == "libsvm") return open_libsvm(source, file);
    if (format == "glove" || format == "word2vec") return open_word_vectors(source, file, format == "word2vec");
    return std::make_unique<Table>(source, file, format);
  }();
  if (reader->columns.features() == 0) {
    refuse("{}, read as {}, has no column of values left; check {}--format and --drop", source.path,
           reader->description, source.purpose == Purpose::labelled ? "--label or --labels, " : "");
  }
  return reader;
}

}  // namespace tributary::io
