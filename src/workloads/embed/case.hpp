#pragma once

#include <tributary/workloads/workload.hpp>

namespace tributary::embed {

std::unique_ptr<Case> make_case(const Context& context);

}  // namespace tributary::embed
