#pragma once

#include <optional>

#include <tributary/workloads/collective/pattern.hpp>

#include "front.hpp"

/// `collective` under the names of nccl-tests' programs, with their defaults, timing rule and table.
namespace tributary::nccl_tests {

/// The pattern whose program `path` names, or null.
const collective::Pattern* pattern_of_program(const std::string& path);

/// The only workload of that program.
Workload workload(const collective::Pattern& pattern);

/// Reads the `arguments` after the program's name. The `catalogue` is that of `workload`.
Order order(const collective::Pattern& pattern, std::vector<std::string> arguments, const study::Catalogue& catalogue);

std::unique_ptr<Front> make_table(const collective::Pattern& pattern);

}  // namespace tributary::nccl_tests
