#include <tributary/workloads/file_options.hpp>

namespace tributary {

study::Option header_option() {
  return {.key = "header",
          .kind = study::Kind::choice,
          .help = "whether a table's first line names its columns; auto tells it from the content",
          .choices = {"auto", "yes", "no"}};
}

study::Option row_names_option() {
  return {.key = "row-names",
          .kind = study::Kind::choice,
          .help = "whether a table's first column names its rows; auto tells it from the content",
          .choices = {"auto", "yes", "no"}};
}

study::Option tensor_option() {
  return {.key = "tensor",
          .kind = study::Kind::text,
          .help = "which one to read, of the arrays in a safetensors or .npz file or the files in an archive"};
}

io::Source source_of(const study::Parameters& parameters, const std::string& key, io::Purpose purpose) {
  const auto answer = [&](const char* question) -> std::optional<bool> {
    if (parameters.is(question, "yes")) return true;
    if (parameters.is(question, "no")) return false;
    return {};
  };
  return {.path = parameters.text(key),
          .purpose = purpose,
          .format = parameters.optional_text("format").value_or("auto"),
          .drop = parameters.texts("drop"),
          .label = parameters.optional_text("label"),
          .header = answer("header"),
          .row_names = answer("row-names"),
          .tensor = parameters.optional_text("tensor")};
}

}  // namespace tributary
