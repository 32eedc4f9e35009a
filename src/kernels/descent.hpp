#pragma once

#include <tributary/kernels/views.hpp>

namespace tributary::kernels {

/// An optimiser: plain gradient descent; or Adagrad, if it has `squares`, which start as zeros.
template <class Real>
struct Descent {
  Real rate = 0;
  Vector<Real> squares = {};  ///< sums of squared gradients
  Real epsilon = 0;           ///< added to their roots

  KOKKOS_FORCEINLINE_FUNCTION bool is_adagrad() const { return squares.data() != nullptr; }

  /// What Adagrad multiplies a gradient by, where the squares so far, with its own, sum to `sum`.
  KOKKOS_FORCEINLINE_FUNCTION Real rate_at(Real sum) const { return rate / (compat::math::sqrt(sum) + epsilon); }

  /// Adds `square` to sum number `which`, and returns the rate there.
  KOKKOS_FORCEINLINE_FUNCTION Real adapt(Index which, Real square) const { return rate_at(squares(which) += square); }
};

}  // namespace tributary::kernels
