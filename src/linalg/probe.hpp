#pragma once

#include <tributary/linalg/dense.hpp>

/// The calls of a dense path on small matrices, against plain loops and known spectra.
namespace tributary::linalg {

/// How much of a Dense is used, or probed. Each includes those before it.
enum class Calls { none, products, factorisations, every_width };

struct Probed {
  std::string call;
  double error = 0, tolerance = 0;  ///< as shares of the largest right value
  std::string thrown = {};

  bool passed() const { return error <= tolerance; }
  /// What went wrong, as in "cholesky is off by 0.5".
  std::string fault() const;
};

/// What a call throws becomes its result. `routines` gets Dense::routines_run.
template <class Real>
std::vector<Probed> probe(const Stream& stream, Path path, Calls calls, std::vector<std::string>* routines = nullptr);

/// The first fault of the vendor path in these calls, in either precision; empty if there is none. It probes once.
const std::string& vendor_fault(Calls calls);

}  // namespace tributary::linalg
