#pragma once

#include <tributary/study/results.hpp>

namespace tributary::allreduce {

/// Reads the cases that differ only in size and transport side by side: a table of them, which transport wins, and the
/// sizes at which that changes.
std::shared_ptr<const study::Interpreter> transport_comparisons();

}  // namespace tributary::allreduce
