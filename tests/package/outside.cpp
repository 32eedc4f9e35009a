#include <cstdio>
#include <tributary/workloads/logreg/fused.hpp>

int main(int argc, char** argv) {
  using namespace tributary;
  const Kokkos::ScopeGuard kokkos(argc, argv);
  const Kokkos::DefaultExecutionSpace instance;
  const Rows<double> x("x", 1000, 3);
  const Vector<double> y("y", 1000), beta("beta", 3), sums("sums", 4);
  logreg::Workspace<double> workspace(instance, 3, 1000);
  logreg::loss_and_gradient<double>(instance, {x, y}, beta, workspace, sums);
  std::printf("loss %.6f\n", Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), sums)(3));
}
