#pragma once

#include <tributary/workloads/workload.hpp>

namespace tributary::allreduce {

std::unique_ptr<Case> make_case(const Context& context);

}  // namespace tributary::allreduce
