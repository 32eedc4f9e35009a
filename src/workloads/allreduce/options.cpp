#include <algorithm>

#include <tributary/io/format.hpp>
#include <tributary/io/input_error.hpp>
#include <tributary/workloads/allreduce/comparison.hpp>
#include <tributary/workloads/allreduce/options.hpp>

namespace tributary::allreduce {
namespace {

using study::Kind, study::Option, study::Role;

/// The sizes that -b, -e, -f and -i describe, each rounded down to whole elements.
std::vector<Index> sizes_in_range(study::Parameters& parameters, Index element) {
  constexpr Index usual = 32 << 20;
  const bool has_least = parameters.has("minbytes"), has_most = parameters.has("maxbytes");
  const Index least = has_least  ? parameters.count("minbytes")
                      : has_most ? std::min(usual, parameters.count("maxbytes"))
                                 : usual;
  const Index most = has_most ? parameters.count("maxbytes") : std::max(usual, least);
  if (least > most) throw InputError(formatted("-b/--minbytes ({}) is above -e/--maxbytes ({})", least, most));
  parameters.set("minbytes", least);
  parameters.set("maxbytes", most);
  const Index factor = parameters.count("stepfactor"), step = parameters.count("stepbytes");
  std::vector<Index> sizes;
  // One more than a run may have is enough for the sweep to be refused.
  for (Index size = least; size <= most && sizes.size() <= study::max_cases;
       size = factor > 1 ? size * factor : size + step) {
    const Index whole = size / element * element;
    if (whole > 0 && (sizes.empty() || whole != sizes.back())) sizes.push_back(whole);
  }
  if (sizes.empty()) {
    throw InputError(formatted("no size from -b {} to -e {} holds one {} of {} bytes", least, most,
                               parameters.text("datatype"), element));
  }
  return sizes;
}

std::vector<study::Parameters> resolve(study::Parameters parameters) {
  if (parameters.count("check") == 0) parameters.set("no-check", true);
  const Index element = size_of(named<comm::Type>(comm::type_names, parameters.text("datatype")));
  if (parameters.has("count")) {
    if (parameters.has("minbytes") || parameters.has("maxbytes")) {
      throw InputError("--count gives one size, and -b and -e a range; give only one");
    }
    parameters.set("bytes", parameters.count("count") * element);
    return {parameters};
  }
  std::vector<study::Parameters> cases;
  for (const Index bytes : sizes_in_range(parameters, element)) cases.emplace_back(parameters).set("bytes", bytes);
  return cases;
}

/// Flags of nccl-tests that are accepted at their defaults, so that its command lines run, and explained otherwise.
std::vector<Option> foreign_options() {
  const auto foreign = [](const char* key, const char* letter, const char* accepted, const char* advice) {
    return Option{.key = key, .kind = Kind::text, .fallback = accepted, .aliases = {letter}, .advice = advice};
  };
  const char* one_each = "each rank drives one GPU, so start more ranks instead: mpirun -np N tributary allreduce";
  return {
      foreign("ngpus", "g", "1", one_each),
      foreign("nthreads", "t", "1", one_each),
      foreign("parallel_init", "p", "0", one_each),
      foreign("agg_iters", "m", "1", "operations are not grouped; use -n to queue several back to back"),
      foreign("run_cycles", "N", "1", "use --repeat N for more samples"),
      foreign("root", "r", "0", "an all-reduce has no root; leave the flag out"),
      foreign("cudagraph", "G", "0", "MPI cannot be captured in a graph, and all transports share one rule; use -n"),
      foreign("report_cputime", "C", "0", "use --trace F to see when each operation runs"),
      foreign("stream_null", "y", "0", "nothing runs on the default stream; use --streams N"),
      foreign("local_register", "R", "0", "every transport gets the same plain buffers; leave the flag out"),
      {.key = "precision", .kind = Kind::text, .advice = "use -d/--datatype, such as -d float or -d double"}};
}

}  // namespace

Options::Options(const study::Parameters& parameters)
    : CommonOptions(parameters),
      bytes(parameters.count("bytes")),
      iterations(parameters.count("iters")),
      type(named<comm::Type>(comm::type_names, parameters.text("datatype"))),
      reduction(named<comm::Reduction>(comm::reduction_names, parameters.text("op"))),
      transport(parameters.text("comm")),
      in_place(parameters.flag("in-place")),
      is_blocking(parameters.count("blocking") == 1),
      average(static_cast<measure::RankRule>(parameters.count("average"))),
      overlap(parameters.flag("overlap")),
      bucket_bytes(parameters.count("bucket-bytes")),
      overlap_rows(parameters.count("overlap-rows")) {}

Workload workload() {
  std::vector<Option> own = {
      {.key = "minbytes",
       .kind = Kind::bytes,
       .help = "the first size; without it, 32M, or -e if that is less",
       .role = Role::effort,
       .aliases = {"b"},
       .sweeps = false},
      {.key = "maxbytes",
       .kind = Kind::bytes,
       .help = "the last size; without it, 32M, or -b if that is more",
       .role = Role::effort,
       .aliases = {"e"},
       .sweeps = false},
      {.key = "stepfactor",
       .help = "the factor between sizes; 1 steps by -i",
       .fallback = "1",
       .most = 1024,
       .role = Role::effort,
       .aliases = {"f"},
       .sweeps = false},
      {.key = "stepbytes",
       .kind = Kind::bytes,
       .help = "the step between sizes",
       .fallback = "1M",
       .role = Role::effort,
       .aliases = {"i"},
       .sweeps = false},
      {.key = "count", .help = "elements on each rank, in place of -b and -e"},
      {.key = "iters", .help = "operations in a sample", .fallback = "20", .most = 1e9, .aliases = {"n"}},
      {.key = "datatype",
       .kind = Kind::choice,
       .help = "the element type",
       .choices = comm::type_names,
       .aliases = {"d"}},
      {.key = "op", .kind = Kind::choice, .help = "the reduction", .choices = comm::reduction_names, .aliases = {"o"}},
      {.key = "in-place", .kind = Kind::boolean, .help = "whether the result replaces the input", .fallback = "false"},
      {.key = "check", .help = "0 is --no-check", .fallback = "1", .least = 0, .role = Role::effort, .aliases = {"c"}},
      {.key = "blocking",
       .help = "1 waits for each operation",
       .fallback = "0",
       .least = 0,
       .most = 1,
       .aliases = {"z"}},
      {.key = "average",
       .help = "whose time counts: 0 rank 0's, 1 the mean, 2 the fastest, 3 the slowest",
       .fallback = "3",
       .least = 0,
       .most = 3,
       .aliases = {"a"}},
      {.key = "overlap",
       .kind = Kind::flag,
       .help = "reduce in buckets while the logreg kernel runs on another instance"},
      {.key = "bucket-bytes", .kind = Kind::bytes, .help = "the size of those buckets", .fallback = "25M"},
      {.key = "overlap-rows", .help = "rows of 100 floats in one pass of that kernel", .fallback = "500000"},
  };
  auto options = study::with_common_options(std::move(own), "f32");
  std::erase_if(options, [](const Option& option) { return option.key == "precision"; });
  for (auto& option : foreign_options()) options.push_back(std::move(option));
  option_named(options, "comm").fallback = "nccl,mpi,mpi-staged";
  option_named(options, "streams").help = "instances per rank, each of which reduces an equal part";
  option_named(options, "warmup").aliases = {"w", "warmup_iters"};
  option_named(options, "timeout").aliases = {"T"};
  option_named(options, "json").aliases = {"J", "output_file"};
  using study::Unit;
  return {{.name = "allreduce",
           .summary = "NCCL or MPI, from which size on, and how much hides behind compute?",
           .options = std::move(options),
           .resolve = resolve,
           .range_key = "bytes",
           .columns = {{"size", "bytes", Unit::bytes},
                       {"reduce alone", "reduce_seconds", Unit::seconds},
                       {"compute alone", "compute_seconds", Unit::seconds},
                       {"hidden", "hidden_fraction", Unit::percent},
                       {"wrong", "wrong"}},
           .interpreter = transport_comparisons()},
          make_case};
}

}  // namespace tributary::allreduce
