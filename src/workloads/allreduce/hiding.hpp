#pragma once

#include <string>

#include <tributary/study/results.hpp>

namespace tributary::allreduce {

/// How much of a reduction hides behind compute.
struct Hiding {
  double fraction;      ///< (reduce + compute - together) / reduce, kept between 0 and 1
  std::string finding;  ///< with the interval that the samples allow
};

Hiding hiding_of(const study::Seconds& reduce, const study::Seconds& compute, const study::Seconds& together);

}  // namespace tributary::allreduce
