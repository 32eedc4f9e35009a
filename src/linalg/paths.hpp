#pragma once

#include <tributary/linalg/dense.hpp>

/// The implementations among which make_dense chooses.
namespace tributary::linalg {

/// The functions of a Dense.
enum class Routine {
  multiply,
  multiply_vector,
  add_gram,
  solve_right,
  cholesky,
  eigenvalues,
  singular_values,
  svd,
  qr,
  apply_q,
  eigenvectors
};

/// A Dense of one of the paths. It trusts its arguments, which `checked` sees to.
template <class Real>
class DensePath : public Dense<Real> {
 public:
  /// Whose code runs `routine` on a matrix with `cols` columns.
  virtual const char* maker(Routine routine, Index cols) const = 0;
};

/// `path`, behind checks of every shape against the others and against `capacity`, and with a record of what ran.
template <class Real>
std::unique_ptr<Dense<Real>> checked(std::unique_ptr<DensePath<Real>> path, const Capacity& capacity);

template <class Real>
std::unique_ptr<DensePath<Real>> make_portable(const Stream& stream, const Capacity& capacity, bool with_plain_product);

template <class Real>
std::unique_ptr<DensePath<Real>> make_kokkos_kernels(const Stream& stream, const Capacity& capacity);

/// Defined by gpu/ or host/, where the build has one.
template <class Real>
std::unique_ptr<DensePath<Real>> make_vendor(const Stream& stream, const Capacity& capacity);

}  // namespace tributary::linalg
