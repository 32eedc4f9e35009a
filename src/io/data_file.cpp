#include <tributary/io/data_file.hpp>

#include <stdexcept>

#include <tributary/io/reader.hpp>
#include <tributary/io/text.hpp>

namespace tributary::io {

struct DataFile::State {
  std::unique_ptr<Reader> reader;

  void read(const Sink& sink) const {
    const Window& window = sink.window;
    const std::int64_t cols = reader->columns.features();
    if (std::min({window.first_row, window.rows, window.first_col, window.cols}) < 0 ||
        (window.rows > 0 && sink.end_row() > reader->rows) ||
        (window.cols > 0 && window.first_col + window.cols > cols)) {
      throw std::out_of_range("tributary::io: the window reaches outside the matrix");
    }
    try {
      reader->read(sink);
    } catch (const InputError&) {
      // When ranks split the columns, another's mistake may come earlier. Look for it, so that all name the same one.
      if (window.cols < cols) {
        Sink everything{{0, sink.end_row(), 0, cols, 0, 0}, Reals()};
        everything.values.limit = sink.values.limit;
        reader->read(everything);
      }
      throw;
    }
  }
};

DataFile::DataFile(const Source& source) : state_(std::make_unique<State>()) {
  const auto file = std::make_shared<const InputFile>(source.path);
  state_->reader = open_reader(source, file, choose_format(source, *file));
}

DataFile::DataFile(DataFile&&) noexcept = default;
DataFile& DataFile::operator=(DataFile&&) noexcept = default;
DataFile::~DataFile() = default;

std::int64_t DataFile::rows() const {
  return state_->reader->rows;
}
std::int64_t DataFile::cols() const {
  return state_->reader->columns.features();
}

std::vector<std::string> DataFile::notes() const {
  const Reader& reader = *state_->reader;
  std::vector<std::string> all = {formatted("{} is {}: {} and {}.", reader.file->path(), reader.description,
                                            counted(rows(), "row"), counted(cols(), "column"))};
  all.insert(all.end(), reader.notes.begin(), reader.notes.end());
  all.insert(all.end(), reader.columns.notes().begin(), reader.columns.notes().end());
  return all;
}

template <class Real>
void DataFile::read(const Window& window, Real* values) const {
  state_->read({window, Reals(values)});
}

template <class Real>
LabelCensus DataFile::read(const Window& window, Real* values, std::span<Real> labels) const {
  if (std::ssize(labels) < window.rows) throw std::out_of_range("tributary::io: every row needs room for its label");
  LabelCoder coder(state_->reader->file->path(), window.first_row, Reals(labels.data()));
  state_->read({window, Reals(values), &coder});
  return coder.census();
}

template void DataFile::read(const Window&, float*) const;
template void DataFile::read(const Window&, double*) const;
template LabelCensus DataFile::read(const Window&, float*, std::span<float>) const;
template LabelCensus DataFile::read(const Window&, double*, std::span<double>) const;

}  // namespace tributary::io
