#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tributary/io/input_error.hpp>

/// Data files in. Nothing here is collective, and every mistake in a file is an InputError.
namespace tributary::io {

/// The values of `--format`, "auto" first.
std::vector<std::string> format_names();

/// What a file is read for. It settles what a column of text means.
enum class Purpose {
  matrix,      ///< numbers only
  labelled,    ///< one column is the label
  embeddings,  ///< a row may start with its word, as in GloVe and word2vec
  list,        ///< ids, labels or coefficients: numbers only, and no option applies to the file
};

struct Source {
  std::string path;
  Purpose purpose = Purpose::matrix;
  std::string format = "auto";
  std::vector<std::string> drop = {};     ///< columns to leave out: a name, `first`, `last` or a number from 1
  std::optional<std::string> label = {};  ///< for Purpose::labelled, spelt like `drop`; the default is `last`
};

/// A rectangle of a file's matrix, and where it goes: its element (i, j) lands at `i * row_stride + j * col_stride`.
struct Window {
  std::int64_t first_row = 0, rows = 0;
  std::int64_t first_col = 0, cols = 0;
  std::int64_t row_stride = 0, col_stride = 1;
};

/// A label, and the place where it first stands.
struct SeenLabel {
  std::string name, where;
};

/// The distinct labels among some rows, which ranks exchange.
using LabelCensus = std::vector<SeenLabel>;

/// An open matrix file. Its shape is known without holding its values, and excludes the label and dropped columns.
class DataFile {
 public:
  explicit DataFile(const Source& source);
  DataFile(DataFile&&) noexcept;
  DataFile& operator=(DataFile&&) noexcept;
  ~DataFile();

  std::int64_t rows() const;
  std::int64_t cols() const;

  /// Sentences for the user: the format, shape and label column, and whatever was passed over.
  std::vector<std::string> notes() const;

  /// Writes every element of `window`. Values that are not finite as `Real` (float or double) are refused.
  template <class Real>
  void read(const Window& window, Real* values) const;

  /// Also writes a provisional code for each row's label, which `resolve_labels` turns into 0 or 1.
  template <class Real>
  LabelCensus read(const Window& window, Real* values, std::span<Real> labels) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Reads the labels of rows `first_row` onwards from a file of their own, which must hold `total_rows` of them.
template <class Real>
LabelCensus read_labels(const std::string& path, std::int64_t total_rows, std::int64_t first_row,
                        std::span<Real> labels);

/// The file's one or two labels, in order of appearance. A third is refused.
LabelCensus merge_labels(const std::vector<LabelCensus>& censuses);

/// Settles the positive class from every rank's census, in rank order, and rewrites the codes that came with
/// `censuses[mine]` as 0 and 1. Returns a sentence that names the classes.
template <class Real>
std::string resolve_labels(const std::vector<LabelCensus>& censuses, std::size_t mine,
                           const std::optional<std::string>& positive, std::span<Real> labels);

/// Reads a whole vector of finite numbers, stored as one row or one column.
std::vector<double> read_vector(const std::string& path);

/// Reads whole numbers in row order, from an array of any shape, and refuses any outside [0, `limit`) by its value and
/// position.
std::vector<std::int64_t> read_ids(const std::string& path, std::int64_t limit);

}  // namespace tributary::io
