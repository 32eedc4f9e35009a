#include <tributary/workloads/logreg/problem.hpp>

#include <map>
#include <set>

#include <tributary/comm/records.hpp>
#include <tributary/io/format.hpp>
#include <tributary/io/text.hpp>
#include <tributary/workloads/file_options.hpp>
#include <tributary/workloads/logreg/draws.hpp>

namespace tributary::logreg {
namespace {

std::optional<io::DataFile> open_if_possible(const io::Source& source) {
  try {
    return io::DataFile(source);
  } catch (const InputError&) {
    return {};
  }
}

io::Source without_label(io::Source source) {
  source.purpose = io::Purpose::matrix;
  source.label.reset();
  return source;
}

/// The first few of `names`.
std::string some_of(const std::vector<std::string>& names) {
  std::vector<std::string> shown;
  for (std::size_t i = 0; i < std::min<std::size_t>(names.size(), 5); ++i) shown.push_back(io::excerpt(names[i]));
  return joined(shown, ", ") + (names.size() > shown.size() ? ", ..." : "");
}

}  // namespace

Problem::Problem(const Context& context, const Options& options)
    : context_(context), options_(options), has_intercept_(options.intercept) {
  context.world.together([&] {
    if (options.model) model_ = read_model(*options.model, context.notes);
    if (options.coefficients && holds_json(*options.coefficients))
      model_ = read_model(*options.coefficients, context.notes);
    if (!options.input) return;
    source_ = source_of(context.parameters, "input", options.labels ? io::Purpose::matrix : io::Purpose::labelled);
    if (model_) {
      open_for_model(source_);
    } else {
      file_.emplace(source_);
    }
    entries_ = static_cast<double>(file_->nonzeros());
    const auto notes = file_->notes();
    context.notes.insert(context.notes.begin(), notes.begin(), notes.end());
    context.parameters.set("rows", rows_ = file_->rows());
    context.parameters.set("cols", cols_ = file_->cols());
  });
  if (model_) {
    context.parameters.set("intercept", has_intercept_ |= model_->has_intercept);
    if (!options.positive) classes_ = model_->classes;
    if (!model_->converged && !options.fit) context.notes.emplace_back("The model's fit had not converged.");
  }
  if (file_) return;
  rows_ = options.global_size(context.world, "rows", options.rows);
  cols_ = options.cols;
  entries_ = static_cast<double>(rows_) * static_cast<double>(options.nonzeros.value_or(cols_));
  if (options.nonzeros) recipe_ = {rows_, cols_, *options.nonzeros, options.is_zipf, options.seed};
}

/// Reads the file as the model's own was read, but for what the user says otherwise.
void Problem::open_for_model(io::Source source) {
  const Model& model = *model_;
  const auto open = [&](const io::Source& how) { file_.emplace(source_ = how); };
  const auto open_unlabelled = [&](const std::string& note) {
    open(without_label(source));
    has_labels_ = false;
    if (!note.empty()) context_.notes.push_back(note);
  };
  source.first_index = model.first_index;
  if (source.drop.empty() && model.columns.empty()) source.drop = model.drop;
  const bool may_guess = !source.label && !options_.labels, may_lack_labels = options_.predictions && !options_.fit;

  if (options_.model && source.label == "none") {
    if (!may_lack_labels)
      throw InputError("--label none leaves only predictions to make; give --predictions, and no --fit");
    open_unlabelled("");
  } else if (may_guess && model.label) {
    source_ = source;
    source_.label = model.label;
    file_ = open_if_possible(source_);
  }
  if (!file_ && may_guess && model.label && !model.columns.empty()) {
    if (const auto bare = open_if_possible(without_label(source)); bare && !bare->column_names().empty()) {
      const auto lack = formatted("{} has no column {}, the model's label", source.path, io::excerpt(*model.label));
      if (!may_lack_labels) throw InputError(lack + "; name another with --label, or ask only for --predictions");
      open_unlabelled(lack + ", so its rows are only predicted; --label names another.");
    }
  }
  if (!file_ && may_guess && may_lack_labels && model.cols() == 1) {
    // Its one column cannot be a label too.
    if (const auto bare = open_if_possible(without_label(source)); bare && bare->cols() == 1 && !bare->first_index())
      open_unlabelled("");
  }
  if (!file_) open(source);

  const auto names = file_->column_names();
  if (names.empty() || model.columns.empty()) {
    if (has_labels_ && may_guess && may_lack_labels && !file_->first_index() && file_->cols() + 1 == model.cols()) {
      open_unlabelled("The file has just the model's columns, so none is taken as a label; --label names one.");
    }
    return;
  }
  if (options_.fit) return;
  // Columns that the model does not use need not hold numbers.
  const std::set<std::string> known(model.columns.begin(), model.columns.end());
  const std::multiset<std::string> present(names.begin(), names.end());
  if (std::none_of(names.begin(), names.end(), [&](const auto& name) { return known.contains(name); })) return;
  source = source_;
  for (const auto& name : names) {
    if (!known.contains(name) && present.count(name) == 1 && name != "first" && name != "last")
      source.drop.push_back(name);
  }
  if (source.drop.size() > source_.drop.size() && source.label != "first" && source.label != "last") open(source);
}

std::vector<double> Problem::lined_up() const {
  const Model& model = *model_;
  const auto names = file_ ? file_->column_names() : std::vector<std::string>();
  std::vector<double> beta(length());
  if (model.has_intercept) beta[0] = model.coefficients[0];
  const auto from = model.coefficients.end() - model.cols();
  const auto to = beta.end() - cols_;
  auto& notes = context_.notes;
  if (names.empty() || model.columns.empty()) {
    std::copy_n(from, std::min(cols_, model.cols()), to);
    if (cols_ != model.cols()) {
      notes.push_back(formatted("The model has {} and the data have {}, matched by place; {}.",
                                study::counted(model.cols(), "column"), cols_,
                                cols_ < model.cols() ? "those that the data lack count as zeros"
                                                     : "those that the model never saw have no weight"));
    }
    return beta;
  }

  std::multimap<std::string, Index> unused;  // equal names keep their order
  for (Index j = 0; j < model.cols(); ++j) unused.emplace(model.columns[j], j);
  std::vector<std::string> unseen, lacking;
  for (Index j = 0; j < cols_; ++j) {
    const auto match = unused.lower_bound(names[j]);
    if (match == unused.end() || match->first != names[j]) {
      unseen.push_back(names[j]);
      continue;
    }
    to[j] = from[match->second];
    unused.erase(match);
  }
  for (const auto& entry : unused) lacking.push_back(entry.first);
  if (std::ssize(unseen) == cols_) {
    throw InputError(formatted("{} has none of the model's columns ({}); name them as they were for the fit",
                               source_.path, some_of(model.columns)));
  }
  if (!lacking.empty()) {
    notes.push_back(formatted("The data lack {} of the model ({}); each counts as zeros.",
                              study::counted(std::ssize(lacking), "column"), some_of(lacking)));
  }
  if (!unseen.empty()) {
    notes.push_back(formatted("The model has no weight for {} ({}).", study::counted(std::ssize(unseen), "column"),
                              some_of(unseen)));
  }
  return beta;
}

std::vector<double> Problem::coefficients() const {
  if (!model_ && !options_.coefficients) {
    if (file_ || options_.fit) return std::vector<double>(length());
    return recipe_ ? draw_weights({options_.seed, for_coefficients}, length(), recipe_->per_row)
                   : generated_coefficients(options_.seed, length());
  }
  std::vector<double> beta;
  context_.world.together([&] {
    // Without names, a table of another width is more likely a mistake. A sparse file's width is only its last entry's.
    const bool is_lined_up = model_ && (options_.model || !model_->columns.empty() || model_->cols() == cols_ ||
                                        (file_ && file_->is_sparse()));
    beta = is_lined_up ? lined_up() : model_ ? model_->coefficients : io::read_vector(*options_.coefficients);
    if (is_lined_up || (!model_ && std::ssize(beta) == length())) return;
    throw InputError(*options_.coefficients + ": holds " + study::counted(std::ssize(beta), "coefficient") +
                     ", but the data have " + study::counted(cols_, "column") +
                     (has_intercept_ ? " and the intercept, which comes first"
                      : model_       ? ""
                                     : "; an intercept needs --intercept"));
  });
  return beta;
}

template <class Real>
void Problem::settle_labels(Index first_row, std::span<Real> labels, io::LabelCensus census) {
  if (recipe_) return draw_labels(*recipe_, first_row, labels);
  if (!has_labels_) return;
  const auto& world = context_.world;
  world.together([&] {
    if (options_.labels) census = io::read_labels<Real>(*options_.labels, rows_, first_row, labels);
  });
  io::LabelCensus all;
  world.together([&, each = gather_records(world, census)] { all = io::merge_labels(each); });
  all = broadcast_record(world, all);
  if (!classes_) classes_ = io::choose_classes(all, options_.positive);
  context_.notes.push_back(io::apply_classes<Real>(*classes_, all, census, labels));
}
template void Problem::settle_labels(Index, std::span<float>, io::LabelCensus);
template void Problem::settle_labels(Index, std::span<double>, io::LabelCensus);

std::string Problem::column_name(Index column) const {
  const auto names = file_ ? file_->column_names() : std::vector<std::string>();
  if (!names.empty() && !names[column].empty()) return io::excerpt(names[column]);
  const bool is_shifted = !source_.drop.empty() || (source_.label.value_or("last") != "last" && !file_->first_index());
  return formatted("{}{}", column + 1, is_shifted ? " of those kept" : "");
}

Model Problem::describe() const {
  Model model{.coefficients = {}, .has_intercept = has_intercept_, .l2 = options_.l2, .classes = classes_};
  if (!file_) return model;
  model.columns = file_->column_names();
  model.first_index = file_->first_index();
  model.label = source_.label;
  model.drop = source_.drop;
  if (model.columns.empty() || !has_label_column()) return model;
  // By its name, the label is found wherever another file has it.
  if (const auto bare = open_if_possible(without_label(source_)); bare && bare->cols() == cols_ + 1) {
    const auto all = bare->column_names();
    if (std::ssize(all) > cols_)
      model.label = *std::mismatch(model.columns.begin(), model.columns.end(), all.begin()).second;
  }
  return model;
}

}  // namespace tributary::logreg
