#include <tributary/workloads/workload.hpp>

#include <tributary/device/runtime.hpp>
#include <tributary/io/data_file.hpp>
#include <tributary/io/format.hpp>

namespace tributary {

#define TRIBUTARY_WORKLOAD(name) \
  namespace name {               \
  Workload workload();           \
  }
#include "workloads.inc"
#undef TRIBUTARY_WORKLOAD

std::vector<Workload> built_in_workloads() {
  return {
#define TRIBUTARY_WORKLOAD(name) name::workload(),
#include "workloads.inc"
#undef TRIBUTARY_WORKLOAD
  };
}

Index Context::global_size(const std::string& key) const {
  const Index factor = parameters.is("scaling", "weak") ? world.size() : 1;
  Index size = 0;
  if (!__builtin_mul_overflow(parameters.count(key), factor, &size)) return size;
  throw InputError(formatted("--{} times {} ranks is beyond 64 bits", key, factor));
}

std::vector<Stream> Context::make_streams() const {
  auto streams = tributary::make_streams(parameters.count("streams"));
  note_overlap(streams);
  return streams;
}

void Context::note_overlap(const std::vector<Stream>& streams) const {
  if (!world.any(streams.size() > 1 && !streams.front().is_asynchronous())) return;
  notes.push_back(formatted("no overlap: the streams took turns, as this {} run has fewer threads than streams",
                            device::build().backend));
}

void Context::connect(Index bytes) const {
  if (world.size() > 1) comm.reserve(bytes);
}

void require_beside(const study::Parameters& parameters, const std::string& needed,
                    const std::vector<std::string>& keys) {
  const auto is_set = [&](const std::string& key) {
    return parameters.has(key) && parameters.at(key) != study::Value(false);
  };
  for (const auto& key : keys) {
    if (is_set(key) && !is_set(needed)) throw InputError(formatted("--{} has no meaning without --{}", key, needed));
  }
}

void require_strong_scaling(const study::Parameters& parameters, const std::string& key) {
  if (parameters.has(key) && parameters.is("scaling", "weak")) {
    throw InputError(formatted("--scaling weak needs generated data, but --{} fixes the size; drop one of them", key));
  }
}

study::Option format_option() {
  return {.key = "format",
          .kind = study::Kind::choice,
          .help = "the data file's format; auto tells it from the content",
          .choices = io::format_names()};
}

void wait_for_all(const std::vector<Stream>& streams, const char* reason) {
  for (const auto& stream : streams) stream.wait(reason);
}

}  // namespace tributary
