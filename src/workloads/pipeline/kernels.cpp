#include <tributary/workloads/pipeline/kernels.hpp>

#include <tributary/device/kernels.hpp>

namespace tributary::pipeline {

template <class Real>
void generate(const Stream& stream, Draws draws, Index first, Real* to, Index count) {
  for_each(
      stream, "tributary::pipeline::generate", count, KOKKOS_LAMBDA(Index i) { to[i] = draws.at<Real>(first + i); });
}

template <class Real>
void score(const Stream& stream, const Real* linear, Index count, Random targets, Index first, Score* result) {
  reduce(
      stream, "tributary::pipeline::loss", count,
      KOKKOS_LAMBDA(Index i, double& sum) {
        const double miss = linear[i] + Model::bias - targets.sign(first + i);
        sum += miss * miss;
      },
      Scalar<double>(&result->squared_error));
  reduce(
      stream, "tributary::pipeline::correct", count,
      KOKKOS_LAMBDA(Index i, double& sum) { sum += (linear[i] + Model::bias) * targets.sign(first + i) > 0 ? 1 : 0; },
      Scalar<double>(&result->correct));
}

template void generate(const Stream&, Draws, Index, float*, Index);
template void generate(const Stream&, Draws, Index, double*, Index);
template void score(const Stream&, const float*, Index, Random, Index, Score*);
template void score(const Stream&, const double*, Index, Random, Index, Score*);

}  // namespace tributary::pipeline
