#pragma once

#include <tributary/comm/placement.hpp>
#include <tributary/study/results.hpp>

namespace tributary::measure {

/// Measures what a rank's device can do while every rank does the same, by the slowest rank: `read_gb_s`,
/// the multiply-add peaks `fma_f64_gflop_s` and `fma_f32_gflop_s`, the vendor's products `gemm_f64_gflop_s` and
/// `gemm_f32_gflop_s` (those peaks again, in a build without them) and, beside a GPU, `link_gb_s`. Collective.
study::Parameters measure_limits(const comm::World& world, const comm::Placement& placement);

/// Sets the `efficiency` of a timed case against the limit that binds its work, unless its data fit in `cache_bytes`.
void rate_against_limits(const study::Parameters& limits, int ranks, double cache_bytes, study::CaseResult& result);

}  // namespace tributary::measure
