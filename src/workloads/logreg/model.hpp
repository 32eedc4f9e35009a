#pragma once

#include <optional>
#include <string>
#include <vector>

#include <tributary/io/data_file.hpp>

/// A fitted model as a JSON file. Every mistake in one is an InputError.
namespace tributary::logreg {

struct Model {
  std::vector<double> coefficients;  ///< the intercept first, if there is one
  bool has_intercept = false;
  double l2 = 0;
  bool converged = true;
  std::vector<std::string> columns = {};  ///< their names; without those, columns are matched by place
  std::optional<io::Classes> classes = {};
  // How the training file was read, which is how another is read by default.
  std::optional<std::string> label = {};
  std::vector<std::string> drop = {};
  std::optional<int> first_index = {};

  std::int64_t cols() const { return std::ssize(coefficients) - (has_intercept ? 1 : 0); }
};

void write_model(const std::string& path, const Model& model);

/// Whether `path` is a file that starts as a model or a results file does.
bool holds_json(const std::string& path);

/// Reads what `write_model` wrote, or the last fit in a results file. `notes` is told which, if there are several.
Model read_model(const std::string& path, std::vector<std::string>& notes);

}  // namespace tributary::logreg
