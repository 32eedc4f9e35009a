#pragma once

#include <tributary/linalg/dense.hpp>

/// The implementations among which make_dense chooses.
namespace tributary::linalg {

template <class Real>
std::unique_ptr<Dense<Real>> make_portable(const Stream& stream, const Capacity& capacity);

/// Defined by cuda/ or host/, where the build has one.
template <class Real>
std::unique_ptr<Dense<Real>> make_vendor(const Stream& stream, const Capacity& capacity);

}  // namespace tributary::linalg
