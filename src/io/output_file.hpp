#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tributary/io/input_error.hpp>

/// Files out. A file is built beside its path and renamed into place, so that it is never seen half written.
/// A path that cannot be written is an InputError.
namespace tributary::io {

/// Whether `path` is where this process's standard output goes, under any name, and that is not /dev/null.
bool is_standard_output(const std::string& path);

/// Whether `path` is that, a pipe or a device: something that can be written once, but not replaced.
bool is_stream(const std::string& path);

/// The one name of the file that `path` leads to, even through a link to a file that is yet to be made.
std::string destination_of(const std::string& path);

/// Finds out now that `path` cannot be written later. Leaves an existing file as it is, and makes no new one.
void require_writable(const std::string& path);

/// Replaces the contents of `path` atomically. A symbolic link is followed; a device or pipe is written directly.
void replace_file(const std::string& path, std::string_view contents);

/// The same, with the contents of the file `from`.
void replace_by_copy(const std::string& path, const std::string& from);

/// A C-order .npy file of float or double that several processes fill. One calls `create`, then any may `write`, then
/// one calls `publish`; the caller keeps those three phases apart.
template <class Real>
class NpyOutput {
 public:
  NpyOutput(std::string path, std::vector<std::int64_t> shape);

  void create() const;
  /// Stores `values` from element `offset` of the flattened array.
  void write(std::int64_t offset, std::span<const Real> values) const;
  void publish() const;

 private:
  std::string path_;
  std::vector<std::int64_t> shape_;
};

}  // namespace tributary::io
