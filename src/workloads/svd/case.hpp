#pragma once

#include <tributary/workloads/workload.hpp>

namespace tributary::svd {

std::unique_ptr<Case> make_case(const Context& context);

/// The files of U, S and Vt under --vectors.
std::vector<std::string> output_files(const study::Parameters& parameters);

}  // namespace tributary::svd
