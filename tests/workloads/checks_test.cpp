#include <cmath>

#include <tributary/device/random.hpp>
#include <tributary/workloads/svd/reference.hpp>
#include <tributary/workloads/svd/solver.hpp>

#include "catch.hpp"
#include "kernels.hpp"
#include "machine.hpp"

using namespace tributary;

TEST_CASE("both of svd's checks fail a wrong small value", "[ranks]") {
  const auto& world = machine().world;
  constexpr Index rows = 5000, cols = 6;
  const Share own = world.share(rows);
  svd::HostMatrix a{std::vector<double>(own.count * cols), own.count, cols};
  for (Index j = 0; j < cols; ++j) {
    for (Index i = 0; i < own.count; ++i) a.column(j)[i] = Random(j, 9).centred(own.first + i) * std::pow(0.01, j);
  }
  auto copy = a;
  const auto right = lapack_values(world, copy);
  CHECK(std::abs(right[5] / (1e-10 * std::sqrt(rows / 3.0)) - 1) < 0.05);
  CHECK(check_by_invariants(world, a, own.first, right, 1e-12).passed());
  for (const auto& [index, factor] : {std::pair(5, 0.0), {5, 3.0}, {4, 0.5}, {0, 1 + 1e-11}}) {
    auto wrong = right;
    wrong[index] *= factor;
    CHECK_FALSE(svd::compare_values(wrong, right, 1e-12).passed());
    CHECK_FALSE(check_by_invariants(world, a, own.first, wrong, 1e-12).passed());
  }
}

TEST_CASE("a Solver refuses matrices that are not its problem's") {
  const auto comm = comm::make_staged_mpi(machine().world);
  const svd::Problem problem{.rows = 4, .cols = 2, .block_rows = 4};
  CHECK_THROWS_WITH(svd::Solver<double>({}, *comm, problem), mentions("needs a stream"));
  svd::Solver<double> solver(make_streams(1), *comm, problem);
  CHECK_THROWS_WITH(solver.solve({}), mentions("has 0 elements, not 1"));
  CHECK_THROWS_WITH(solver.solve({linalg::packed<const double>(nullptr, 3, 2)}), mentions("is 3 x 2, not 4 x 2"));
}

TEST_CASE("lookups are right at offsets past 2^31 elements") {
  constexpr Index width = 4, rows = (Index{1} << 31) / width + 9;
  if (machine().placement.free_share() < 1.2 * rows * width * sizeof(float)) {
    WARN("skipped: the table needs 8.6 GB");
    return;
  }
  const std::vector<float> expected{1, 2, 3, 4, -1, -2, -3, -4, 1, 2, 3, 4};
  CHECK(test_kernels::look_up_ends(rows, width, false) == expected);
  CHECK(test_kernels::look_up_ends(rows, width, true) == expected);
}

TEST_CASE("the logreg kernel takes a caller's instance and strided rows, and names a wrong shape") {
  const auto sums = test_kernels::sums_on_own_instance({0, 0});
  REQUIRE(sums.size() == 3);
  CHECK(sums[0] == -1);
  CHECK(sums[1] == -1);
  CHECK(std::abs(sums[2] - std::log(4)) < 1e-15);
  CHECK_THROWS_WITH(test_kernels::sums_on_own_instance({0}), mentions("beta has 1 elements, not 2 or 3"));
}
