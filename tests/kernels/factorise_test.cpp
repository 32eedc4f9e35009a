#include <tributary/kernels/factorise.hpp>
#include <tributary/kernels/factorise/band.hpp>
#include <tributary/linalg/dense.hpp>

#include "arrays.hpp"

using namespace test_arrays;
namespace fortran = linalg::fortran;
using fortran::narrow;

namespace {

/// Sizes on either side of the panel width and the team size.
const Index orders[] = {1, 2, 5, 31, 32, 33, 64, 97, 130};

HostArray upper_of(const HostArray& a, double below = 0) {
  return {a.rows, a.cols, [&](Index i, Index j) { return i <= j ? a(i, j) : below; }};
}

HostArray scaled_by(const HostArray& a, int exponent) {
  return {a.rows, a.cols, [&](Index i, Index j) { return std::ldexp(a(i, j), exponent); }};
}

/// Well conditioned, and exact in either precision.
HostArray positive_definite(Index n) {
  const auto a = integer_matrix(3 * n + 5, n, 7);
  return blas_product(a, a, "T");
}

HostArray lapack_cholesky(HostArray g) {
  int info = 0;
  fortran::potrf<double>("U", narrow(g.rows), g.values.data(), narrow(g.rows), info, 1);
  REQUIRE(info == 0);
  return g;
}

/// Eigenvalues or singular values, in descending order.
HostArray lapack_spectrum(HostArray a, bool is_symmetric) {
  const int n = narrow(a.rows);
  auto values = filled(n, 1, 0);
  std::vector<double> work(100 * a.rows + 100);
  int info = 0;
  if (is_symmetric) {
    fortran::syev<double>("N", "U", n, a.values.data(), n, values.values.data(), work.data(), narrow(std::ssize(work)),
                          info, 1, 1);
  } else {
    fortran::gesvd<double>("N", "N", n, n, a.values.data(), n, values.values.data(), nullptr, 1, nullptr, 1,
                           work.data(), narrow(std::ssize(work)), info, 1, 1);
  }
  REQUIRE(info == 0);
  std::sort(values.values.rbegin(), values.values.rend());
  return values;
}

double max_magnitude(const HostArray& a) {
  return distance(a, filled(a.rows, a.cols, 0));
}

/// Matrices whose eigenvalues are distinct, repeated, graded, or closer than rounding can tell apart. Both precisions
/// hold them exactly.
std::vector<HostArray> hard_symmetric_matrices(Index n) {
  const auto random = random_matrix(n, n, 13), rank_two = integer_matrix(2, n, 14);
  const HostArray full(n, n, [&](Index i, Index j) { return random(std::min(i, j), std::max(i, j)); });
  const auto glued_wilkinson = [](Index i, Index j) {
    return i == j ? std::abs(i % 21 - 10.0) : std::abs(i - j) > 1 ? 0 : std::max(i, j) % 21 == 0 ? 0x1p-45 : -1;
  };
  return {full,
          blas_product(rank_two, rank_two, "T"),
          {n, n, [&](Index i, Index j) { return std::ldexp(full(i, j), -i % 30 - j % 30); }},
          {n, n, [](Index i, Index j) { return i == j ? i % 3 - 1 : 0; }},
          {n, n, [&](Index i, Index j) { return i == j ? 1 : std::ldexp(full(i, j), -50); }},
          {n, n, [](Index i, Index j) { return i == j                 ? 2
                                               : std::abs(i - j) == 1 ? -1
                                                                      : 0; }},
          {n, n, glued_wilkinson},
          filled(n, n, 0),
          filled(n, n, 0.75)};
}

template <class Real>
void check_eigenpairs(const HostArray& a, const HostArray& values, const HostArray& v) {
  const Index n = a.rows;
  const double tolerance = 4 * rounding<Real> + 50 * rounding<double>;
  CHECK(std::is_sorted(values.values.rbegin(), values.values.rend()));
  // The reflectors of a constant matrix are constant too, so the rounding errors of their dot products do not cancel.
  const bool is_constant = std::adjacent_find(a.values.begin(), a.values.end(), std::not_equal_to()) == a.values.end();
  const double deviation = distance(blas_product(v, v, "T"), {n, n, [](Index i, Index j) { return i == j ? 1 : 0; }});
  CHECK(deviation / rounding<double> <= tolerance / rounding<double> + (is_constant ? n : 0));
  CHECK(distance(blas_product(a, v), {n, n, [&](Index i, Index j) { return v(i, j) * values(j); }}) <=
        tolerance * max_magnitude(values));
}

}  // namespace

TEMPLATE_TEST_CASE("Cholesky equals LAPACK's, and reports a matrix that is not positive definite", "[kernels]", float,
                   double) {
  const auto stream = make_streams(1).front();
  const kernels::Workspace workspace({}, many_multiprocessors);
  const Buffer<int> failed("test", 1);
  const auto factorise = [&](const HostArray& g, Layout layout) {
    const DeviceArray<TestType> array(stream, g, layout);
    stream.zero(failed.data(), 1);
    kernels::cholesky<TestType>(stream, array.view(), Scalar<int>(failed.data()), workspace);
    return std::pair(array.fetch(), download(stream, failed.data(), 1)[0]);
  };
  for (const Index n : orders) {
    for (const auto layout : layouts) {
      CAPTURE(n, layout);
      auto g = upper_of(positive_definite(n), -3);
      const auto expected = lapack_cholesky(g);
      const auto [r, status] = factorise(g, layout);
      CHECK(status == 0);
      CHECK(distance(r, expected) < 20 * rounding<TestType> * max_magnitude(expected));
      g.values.back() = layout == Layout::row_major ? NAN : 0;
      CHECK(factorise(g, layout).second == 1);
    }
  }
}

TEMPLATE_TEST_CASE("the triangular solve equals BLAS's", "[kernels]", float, double) {
  const auto stream = make_streams(1).front();
  const kernels::Workspace workspace({}, many_multiprocessors);
  for (const Index n : orders) {
    const auto factor = lapack_cholesky(positive_definite(n));
    const HostArray r(n, n, [&](Index i, Index j) { return i <= j ? static_cast<float>(factor(i, j)) : NAN; });
    for (const Index rows : {1, 129, 300}) {
      const auto b = random_matrix(rows, n, 8);
      auto expected = b;
      fortran::trsm<double>("R", "U", "N", "N", narrow(rows), narrow(n), 1, upper_of(r).values.data(), narrow(n),
                            expected.values.data(), narrow(rows), 1, 1, 1, 1);
      for (const auto layout : layouts) {
        const DeviceArray<TestType> triangle(stream, r, layouts[rows % 2]), x(stream, b, layout);
        kernels::solve_right<TestType>(stream, triangle.view(), x.view(), workspace);
        CAPTURE(n, rows, layout);
        CHECK(distance(x.fetch(), expected) < 20 * rounding<TestType> * max_magnitude(expected));
      }
    }
  }
}

TEMPLATE_TEST_CASE("QR and its Q equal LAPACK's, at any scale", "[kernels]", float, double) {
  using Array = DeviceArray<TestType>;
  const auto stream = make_streams(1).front();
  const int large_exponent = std::numeric_limits<TestType>::max_exponent - 20,
            multiprocessors = GENERATE(1, many_multiprocessors);
  for (const auto& sizes : {std::pair<Index, Index>(1, 1), {1, 4}, {7, 1}, {33, 33}, {40, 75}, {129, 32}, {700, 67}}) {
    const Index rows = sizes.first, cols = sizes.second, count = std::min(rows, cols);
    const kernels::Workspace workspace({cols + 2, rows}, multiprocessors);
    const auto a = random_matrix(rows, cols, 9), c = random_matrix(rows, cols + 2, 10);
    auto expected = a, expected_c = c, expected_tau = filled(count, 1, 0);
    std::vector<double> work(100 * cols + 5000);
    int info = 0;
    fortran::geqrf<double>(narrow(rows), narrow(cols), expected.values.data(), narrow(rows), expected_tau.values.data(),
                           work.data(), narrow(std::ssize(work)), info);
    fortran::ormqr<double>("L", "N", narrow(rows), narrow(c.cols), narrow(count), expected.values.data(), narrow(rows),
                           expected_tau.values.data(), expected_c.values.data(), narrow(rows), work.data(),
                           narrow(std::ssize(work)), info, 1, 1);
    REQUIRE(info == 0);
    for (const auto layout : layouts) {
      const int exponent = layout == Layout::column_major ? 0
                           : layout == Layout::row_major  ? large_exponent
                                                          : 20 - large_exponent;
      const Array factors(stream, scaled_by(a, exponent), layout), tau(stream, filled(count, 1, NAN)),
          product(stream, c, layout);
      kernels::qr<TestType>(stream, factors.view(), tau.vector(), workspace);
      kernels::apply_q<TestType>(stream, factors.view(), tau.vector(), product.view(), workspace);
      const auto got = factors.fetch();
      const HostArray unscaled(rows, cols,
                               [&](Index i, Index j) { return std::ldexp(got(i, j), i <= j ? -exponent : 0); });
      // The last reflectors of a square matrix are sensitive to those before.
      const double bound = 300 * rounding<TestType>;
      CAPTURE(rows, cols, layout);
      CHECK(distance(unscaled, expected) < bound);
      CHECK(distance(tau.fetch(), expected_tau) < bound);
      CHECK(distance(product.fetch(), expected_c) < bound);
    }
  }
}

TEMPLATE_TEST_CASE("eigenvalues and singular values equal LAPACK's, at any scale and rank", "[kernels]", float,
                   double) {
  const auto stream = make_streams(1).front();
  const int large_exponent = std::numeric_limits<TestType>::max_exponent - 20;
  const bool is_symmetric = GENERATE(true, false);
  const auto version = GENERATE(kernels::Version::for_gpus, kernels::Version::for_cpus);
  CAPTURE(version);
  const auto values_of = [&](const HostArray& a, Layout layout) {
    const kernels::Workspace workspace({a.rows});
    const DeviceArray<TestType> matrix(stream, is_symmetric ? upper_of(a, NAN) : a, layout),
        values(stream, filled(a.rows, 1, 5));
    kernels::spectrum<TestType>(stream, matrix.view(), is_symmetric, values.vector(), workspace, version);
    return values.fetch();
  };
  for (const Index n : {1, 2, 3, 4, 5, 33, 130, 259}) {
    const auto full = random_matrix(n, n, 11), rank_two = integer_matrix(2, n, 12);
    const HostArray graded(n, n, [&](Index i, Index j) { return std::ldexp(full(i, j), -(i + j) % 40); });
    const HostArray diagonal(n, n, [](Index i, Index j) { return i == j ? i % 3 - 1 : 0; });
    int matrix_index = 0;
    for (const auto& a :
         {full, blas_product(rank_two, rank_two, "T"), graded, diagonal, filled(n, n, 0), filled(n, n, 0.75)}) {
      const int exponent = matrix_index == 0 ? 20 - large_exponent : matrix_index == 1 ? large_exponent : 0;
      // The constant matrix's values are known, and some BLAS kernels leave LAPACK's less accurate than ours.
      const HostArray of_constant(n, 1, [&](Index i, Index) { return i == 0 ? 0.75 * n : 0; });
      const auto expected = matrix_index == 5 ? of_constant : lapack_spectrum(a, is_symmetric);
      CAPTURE(is_symmetric, n, matrix_index);
      CHECK(distance(scaled_by(values_of(scaled_by(a, exponent), layouts[matrix_index % 3]), -exponent), expected) <=
            (4 * rounding<TestType> + 50 * rounding<double>)*max_magnitude(expected));
      ++matrix_index;
    }
    auto not_finite = full;
    not_finite.values.back() = n % 2 == 0 ? NAN : INFINITY;
    CHECK(std::isnan(values_of(not_finite, Layout::column_major)(0)));
  }
}

TEMPLATE_TEST_CASE("eigenvectors are orthonormal and satisfy their equation, however the eigenvalues cluster",
                   "[kernels]", float, double) {
  const auto stream = make_streams(1).front();
  for (const Index n : {1, 2, 3, 5, 33, 64, std::is_same_v<TestType, double> ? 259 : 100}) {
    const kernels::Workspace workspace({.order = n, .eigenvectors = true});
    int matrix_index = 0;
    for (const auto& a : hard_symmetric_matrices(n)) {
      const int exponent = (matrix_index % 3 - 1) * (std::numeric_limits<TestType>::max_exponent / 3);
      const DeviceArray<TestType> matrix(stream, upper_of(scaled_by(a, exponent), NAN), layouts[matrix_index % 3]),
          values(stream, filled(n, 1, 5)), vectors(stream, filled(n, n, 5), layouts[matrix_index % 2]);
      kernels::eigenvectors<TestType>(stream, matrix.view(), values.vector(), vectors.view(), workspace);
      CAPTURE(n, matrix_index);
      check_eigenpairs<TestType>(a, scaled_by(values.fetch(), -exponent), vectors.fetch());
      ++matrix_index;
    }
    const DeviceArray<TestType> matrix(stream, filled(n, n, n % 2 == 0 ? NAN : INFINITY)),
        values(stream, filled(n, 1, 5)), vectors(stream, filled(n, n, 5));
    kernels::eigenvectors<TestType>(stream, matrix.view(), values.vector(), vectors.view(), workspace);
    CHECK(std::isnan(values.fetch()(0)));
  }
}

TEST_CASE("the vendor path's eigenvectors are right on either side of each change of kernel", "[kernels]") {
  const auto stream = make_streams(1).front();
  if (runs_on_host || linalg::libraries_of(linalg::Path::vendor).empty()) return;
  for (const Index n : {127, 128, 257, 512, 513, 1000}) {
    const auto dense = linalg::make_dense<double>(stream, linalg::Path::vendor, {n, 0, true});
    const Buffer<double> g("test", n * n), values("test", n), v("test", n * n), vt("test", n * n);
    const Buffer<int> failed("test", 1);
    const auto square = [&](const Buffer<double>& buffer) { return linalg::packed(buffer.data(), n, n); };
    const auto fetch = [&](const Buffer<double>& buffer) {
      auto host = filled(n, buffer.size() / n, 0);
      host.values = download(stream, buffer.data(), buffer.size());
      return host;
    };
    stream.zero(failed.data(), 1);
    int matrix_index = 0;
    for (const auto& a : hard_symmetric_matrices(n)) {
      upload(stream, g.data(), a.values);
      dense->eigenvectors(square(g), values.data(), square(v), square(vt), failed.data());
      CAPTURE(n, matrix_index);
      const auto vectors = fetch(v);
      check_eigenpairs<double>(a, fetch(values), vectors);
      CHECK(distance(fetch(vt), {n, n, [&](Index i, Index j) { return vectors(j, i); }}) == 0);
      ++matrix_index;
    }
    CHECK(download(stream, failed.data(), 1)[0] == 0);
  }
}

TEST_CASE("factorisations name a wrong shape, and a workspace that is too small", "[kernels]") {
  const auto stream = make_streams(1).front();
  const kernels::Workspace small({2, 3});
  const DeviceArray<double> tall(stream, random_matrix(4, 2, 0)), square(stream, random_matrix(3, 3, 0)),
      two(stream, random_matrix(2, 1, 0)), three(stream, random_matrix(3, 1, 0));
  CHECK_THROWS_WITH(kernels::cholesky<double>(stream, tall.view(), {}, small), mentions("g is 4 x 2, not 2 x 2"));
  CHECK_THROWS_WITH(kernels::solve_right<double>(stream, square.view(), tall.view(), small),
                    mentions("r is 3 x 3, not 2 x 2"));
  CHECK_THROWS_WITH(kernels::qr<double>(stream, tall.view(), three.vector(), small),
                    mentions("tau has 3 elements, not 2"));
  CHECK_THROWS_WITH(kernels::qr<double>(stream, tall.view(), two.vector(), small),
                    mentions("4 rows, but the workspace has room for 3"));
  CHECK_THROWS_WITH(kernels::apply_q<double>(stream, tall.view(), two.vector(), square.view(), small),
                    mentions("c is 3 x 3, not 4 x 3"));
  CHECK_THROWS_WITH(kernels::eigenvalues<double>(stream, square.view(), three.vector(), small),
                    mentions("3 columns, but the workspace has room for 2"));
  CHECK_THROWS_WITH(kernels::singular_values<double>(stream, square.view(), two.vector(), small),
                    mentions("values has 2 elements, not 3"));
}
