#pragma once

#include <string>
#include <vector>

#include <tributary/io/data_file.hpp>
#include <tributary/study/option.hpp>

namespace tributary {

/// These three say how to read a workload's data file, beside `format_option`.
study::Option header_option();
study::Option row_names_option();
study::Option tensor_option();

/// The file under `key`, to be read as --format, --header, --row-names, --tensor, --drop and --label say, of those
/// that the workload has.
io::Source source_of(const study::Parameters& parameters, const std::string& key, io::Purpose purpose);

}  // namespace tributary
