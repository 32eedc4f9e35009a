#pragma once

#include <tributary/device/kernels.hpp>

/// What the fused kernels for the host and for GPUs have in common.
namespace tributary::logreg {

inline constexpr const char* fused_label = "tributary::logreg::fused";

template <class Real>
struct Pass {
  const Real* features;
  const Real* labels;
  const Real* weights;
  const Real* intercept;  ///< null if there is none
  Index rows, cols, stride;
  double* partials;  ///< `slots` rows of cols + 2
  Index slots;
};

/// Sums the loss over rows, with one logarithm for many of them.
template <class Real>
class LossSum {
 public:
  /// The most rows between calls of `total`, so that the product stays in range.
  static constexpr int capacity = 64;

  /// Adds a row's loss, and returns sigmoid(z) - y. Both keep their relative accuracy at any z.
  KOKKOS_INLINE_FUNCTION Real add(Real z, Real y) {
    const Real sign = 1 - 2 * y, wrongness = sign * z;
    const Real small = compat::math::exp(-compat::math::fabs(z));
    linear_ += wrongness > 0 ? wrongness : 0;
    excess_ += small + excess_ * small;
    return sign * (wrongness > 0 ? 1 : small) / (1 + small);
  }

  KOKKOS_INLINE_FUNCTION double total() {
    total_ += linear_ + compat::math::log1p(excess_);
    linear_ = excess_ = 0;
    return total_;
  }

 private:
  Real linear_ = 0;
  Real excess_ = 0;  // the product of the (1 + small), less 1
  double total_ = 0;
};

// These two are defined by fused_host.cpp or by fused_device.cpp.
Index most_slots();

/// Returns how many slots it adds to.
template <class Real>
Index run_pass(const Stream& stream, const Pass<Real>& pass);

}  // namespace tributary::logreg
