#pragma once

#include <tributary/device/stream.hpp>

namespace tributary::kernels {

/// Throws as in "tributary::kernels::multiply: c is 3 x 4, not 3 x 5".
[[noreturn]] void refuse_shape(const char* kernel, const char* what, Index rows, Index cols, Index wanted_rows,
                               Index wanted_cols);

/// Refuses a `length` that is neither `wanted` nor `also_allowed`.
void require_length(const char* kernel, const char* what, Index length, Index wanted, Index also_allowed = -1);

}  // namespace tributary::kernels
