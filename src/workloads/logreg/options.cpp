#include <tributary/io/input_error.hpp>
#include <tributary/workloads/file_options.hpp>
#include <tributary/workloads/logreg/options.hpp>

namespace tributary::logreg {
namespace {

std::vector<study::Parameters> resolve(study::Parameters parameters) {
  require_beside(parameters, "input", {"label", "labels", "drop", "positive", "tensor"});
  require_strong_scaling(parameters, "input");
  if (parameters.has("label") && parameters.has("labels")) {
    throw InputError("--label names a column and --labels a file; give only one");
  }
  if (parameters.number("l2") > 0.0 && !parameters.flag("fit")) throw InputError("--l2 has no meaning without --fit");
  if (parameters.is("sync", "op")) parameters.set("variant", "unfused");
  return {parameters};
}

}  // namespace

Options::Options(const study::Parameters& parameters)
    : CommonOptions(parameters),
      rows(parameters.count("rows")),
      cols(parameters.count("cols")),
      block_rows(parameters.optional_count("block-rows")),
      variant(named<Variant>(variant_names, parameters.text("variant"))),
      sync(named<Sync>(sync_names, parameters.text("sync"))),
      graph(parameters.flag("graph")),
      input(parameters.optional_text("input")),
      label(parameters.optional_text("label")),
      labels(parameters.optional_text("labels")),
      positive(parameters.optional_text("positive")),
      coefficients(parameters.optional_text("coefficients")),
      format(parameters.text("format")),
      drop(parameters.texts("drop")),
      intercept(parameters.flag("intercept")),
      fit(parameters.flag("fit")),
      l2(parameters.number("l2").value_or(0)),
      max_iterations(parameters.count("max-iterations")) {}

Workload workload() {
  using study::Kind, study::Role;
  std::vector<study::Option> options = {
      {.key = "rows", .help = "rows of generated data", .fallback = "1e6"},
      {.key = "cols", .help = "columns of generated data", .fallback = "100", .most = 1e9},
      {.key = "block-rows", .help = "rows to a block; without it, one block per stream", .role = Role::variant},
      {.key = "variant",
       .kind = Kind::choice,
       .help = "one tuned pass over the data, one kernel per array operation, or one kernel as the formula reads",
       .choices = variant_names,
       .role = Role::variant},
      {.key = "sync",
       .kind = Kind::choice,
       .help = "when the host waits; op implies unfused",
       .choices = sync_names,
       .role = Role::variant,
       .contrast = study::Contrast::cost_of_waits},
      graph_option(),
      {.key = "input", .kind = Kind::input, .help = "your own data, in place of generated rows"},
      format_option(),
      header_option(),
      row_names_option(),
      tensor_option(),
      {.key = "label",
       .kind = Kind::text,
       .help = "the label column: a name, first, last (the default) or a number from 1"},
      {.key = "labels", .kind = Kind::input, .help = "the labels, where they have a file of their own"},
      {.key = "positive", .kind = Kind::text, .help = "the label of class 1; without it, the greater or later one"},
      {.key = "drop", .kind = Kind::texts, .help = "a column to leave out; repeatable"},
      {.key = "coefficients",
       .kind = Kind::input,
       .help = "where to evaluate, or to start a fit, the intercept first; without it, zeros for your own data"},
      {.key = "intercept", .kind = Kind::flag, .help = "add a constant term"},
      {.key = "fit", .kind = Kind::flag, .help = "minimise the loss by L-BFGS, then time evaluations at the result"},
      {.key = "l2",
       .kind = Kind::real,
       .help = "the fit's penalty: l2/2 times the squared weights",
       .fallback = "0",
       .least = 0,
       .most = 1e30},
      {.key = "max-iterations", .help = "the most steps of a fit", .fallback = "5000"},
  };
  return {{.name = "logreg",
           .summary = "logistic loss and gradient: how near to memory bandwidth, and what do waits cost?",
           .options = study::with_common_options(std::move(options), "f64"),
           .resolve = resolve,
           .columns = {{"GB/s", "gb_s"}, {"rows", "rows"}, {"cols", "cols"}, {"path", "path"}}},
          make_case};
}

}  // namespace tributary::logreg
