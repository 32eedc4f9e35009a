#pragma once

#include <tributary/kernels/views.hpp>
#include <tributary/linalg/dense.hpp>

namespace tributary::linalg {

/// op(a), as the kernel library takes it.
template <class Real>
kernels::MatrixView<Real> view_of(Matrix<Real> a, Op op = Op::none) {
  return op == Op::none ? kernels::matrix_at(a.data, a.rows, a.cols, 1, a.stride)
                        : kernels::matrix_at(a.data, a.cols, a.rows, a.stride, 1);
}

}  // namespace tributary::linalg
