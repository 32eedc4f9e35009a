#include <tributary/workloads/svd/truncated_reference.hpp>

#include "catch.hpp"

using namespace tributary;

TEST_CASE("the check of --rank sees a wrong value, a repeated vector and a value that was missed", "[workloads]") {
  using svd::HostMatrix;
  constexpr Index order = 200;
  const comm::World world(MPI_COMM_SELF);
  auto a = HostMatrix::zeros(order, order);
  for (Index k = 0; k < order; ++k) a(k, k) = 12.0 / static_cast<double>(k + 1);
  const auto check = [&](const std::vector<Index>& places, const std::vector<double>& values) {
    auto vectors = HostMatrix::zeros(order, std::ssize(places));
    for (Index k = 0; k < vectors.cols; ++k) vectors(places[k], k) = 1;
    return svd::check_triplets(world, svd::dense_product(a), {vectors, svd::Side::split(order, {0, order})}, values,
                               {vectors, svd::Side::whole(order)}, 1e-8);
  };
  const auto complaint = [](const study::Check& done) { return done.passed() ? "none" : done.what; };
  CHECK(complaint(check({0, 1, 2}, {12, 6, 4})) == "none");
  CHECK(complaint(check({0, 1, 2}, {12, 6 + 1e-6, 4})) == "the residual of singular value 2");
  CHECK(complaint(check({0, 0, 1}, {12, 12, 6})) == "the vectors' orthonormality");
  CHECK(complaint(check({0, 1, 3}, {12, 6, 3})) == "a larger value that was missed");
}
