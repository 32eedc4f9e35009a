#pragma once

#include <tributary/workloads/svd/basis.hpp>

namespace tributary::svd {

/// What block Lanczos is asked for.
struct LanczosPlan {
  Index order = 0;  ///< the length of the short side
  Index wanted = 0, block = 0;
  double tolerance = 0;
  Index most_iterations = 0;
  double seconds_per_iteration = 0;  ///< roughly; it sets how often convergence is worth testing
  bool may_give_up = false;          ///< as soon as `most_iterations` look too few

  /// The vectors that the basis must hold.
  Index capacity() const;
};

struct RitzValues {
  std::vector<double> squares;  ///< of the singular values, descending: at least those wanted
  Index iterations = 0;
  bool is_converged = false;
  double error = 0;  ///< a bound on |TT T v - square v| for those wanted, over their singular value and the largest
};

/// Collective. Thick-restart block Lanczos on TT T, with full reorthogonalisation. It leaves a vector for each square
/// in the first columns of `basis`. Rounding limits the error to some epsilon times the values' ratio.
template <class Real>
RitzValues lanczos(Operator<Real>& matrix, Basis<Real>& basis, const LanczosPlan& plan);

}  // namespace tributary::svd
