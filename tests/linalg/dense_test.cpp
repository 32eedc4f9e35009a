#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include <tributary/comm/world.hpp>
#include <tributary/device/random.hpp>
#include <tributary/device/runtime.hpp>
#include <tributary/linalg/dense.hpp>

#include "catch.hpp"

using namespace tributary;
using namespace linalg;

namespace {

/// A matrix with copies on the host and on the device, and with padding between its columns.
template <class Real>
struct MirroredMatrix {
  template <class Entry>
  MirroredMatrix(const Stream& on, Index rows, Index cols, Entry entry)
      : stream(on),
        host((rows + 1) * cols),
        buffer("test", std::ssize(host)),
        matrix{buffer.data(), rows, cols, rows + 1} {
    for (Index j = 0; j < cols; ++j) {
      for (Index i = 0; i < rows; ++i) host[i + j * matrix.stride] = static_cast<Real>(entry(i, j));
    }
    upload(stream, buffer.data(), host);
  }
  double operator()(Index i, Index j) const { return host[i + j * matrix.stride]; }
  void fetch() { host = download(stream, buffer.data(), buffer.size()); }

  Stream stream;
  std::vector<Real> host;
  Buffer<Real> buffer;
  Matrix<Real> matrix;
};

std::vector<Path> paths() {
  std::vector all{Path::portable, Path::plain, Path::kokkos_kernels, Path::vendor};
  std::erase_if(all, [](Path path) { return libraries_of(path).empty(); });
  return all;
}

double draw(Index i, Index j) {
  return Random(j, 0).centred(i);
}

}  // namespace

TEST_CASE("products of strided matrices are right when any dimension is 1") {
  const auto stream = make_streams(1).front();
  const Index rows = GENERATE(1, 5), cols = GENERATE(1, 6), depth = GENERATE(1, 7);
  const Op op = GENERATE(Op::none, Op::transpose);
  const double beta = GENERATE(0, 3);
  const auto small_integer = [](Index i, Index j) { return std::round(9 * draw(i, j)); };
  const MirroredMatrix<double> a(stream, op == Op::none ? rows : depth, op == Op::none ? depth : rows, small_integer);
  const MirroredMatrix<double> b(stream, depth, cols, small_integer);
  for (const auto path : paths()) {
    MirroredMatrix<double> c(stream, rows, cols, [&](Index, Index) { return beta == 0 ? NAN : 1; });
    auto expected = c.host;
    for (Index j = 0; j < cols; ++j) {
      for (Index i = 0; i < rows; ++i) {
        double& entry = expected[i + j * c.matrix.stride] = beta;
        for (Index k = 0; k < depth; ++k) entry += 2 * (op == Op::none ? a(i, k) : a(k, i)) * b(k, j);
      }
    }
    const auto dense = make_dense<double>(stream, path);
    dense->multiply("test", op, 2, a.matrix, b.matrix, beta, c.matrix);
    c.fetch();
    CAPTURE(rows, cols, depth, op, beta, path);
    CHECK(c.host == expected);
  }
}

TEMPLATE_TEST_CASE("the Gram matrix of small integers is exact on every path, at every width", "", float, double) {
  const auto stream = make_streams(1).front();
  const bool on_host = device::build().runs_on_host;
  for (const Index cols : {1, 4, 5, 8, 9, 16, 17, 31, 33, 41, 50, 63, 64, 65, 130, 200, 256, 257}) {
    // On a GPU, enough rows for several chunks per warp and several batches of chunks.
    const Index rows = on_host || cols % 2 == 0 ? 1000 + cols / 2 % 2 : 900'001 / (cols / 64 + 1), period = 37;
    const MirroredMatrix<TestType> a(stream, rows, cols,
                                     [&](Index i, Index j) { return std::round(3 * draw(i % period, j)); });
    for (const auto path : paths()) {
      if (rows > 1001 && (path == Path::plain || path == Path::kokkos_kernels)) continue;
      MirroredMatrix<TestType> g(stream, cols, cols, [](Index, Index) { return 5; });
      make_dense<TestType>(stream, path)->add_gram("test", a.matrix, g.matrix);
      g.fetch();
      Index wrong = 0;
      for (Index j = 0; j < cols; ++j) {
        for (Index k = 0; k <= j; ++k) {
          double sum = 5;
          for (Index i = 0; i < period; ++i)
            sum += a(i, j) * a(i, k) * static_cast<double>(share_of(rows, period, i).count);
          wrong += g(k, j) == sum ? 0 : 1;
        }
      }
      CAPTURE(cols, path);
      CHECK(wrong == 0);
    }
  }
}

TEST_CASE("a wide Gram matrix and its fused matrix-vector product are exact, whatever the alignment") {
  const auto stream = make_streams(1).front();
  const bool on_host = device::build().runs_on_host;
  const auto [most_rows, cols] =
      GENERATE(table<Index, Index>({{7, 640}, {40'001, 1000}, {40'002, 500}, {150'001, 3970}}));
  const Index rows = on_host ? most_rows % 100 : most_rows, period = 37;
  if (cols > 1000 && (on_host || device::properties().multiprocessors < 64)) return;
  const auto entry = [&](Index i, Index j) { return std::round(3 * draw(i % period, j)); };
  std::vector<double> entries(period * cols);
  for (Index at = 0; at < period * cols; ++at) entries[at] = entry(at % period, at / period);
  const MirroredMatrix<double> a(stream, rows, cols,
                                 [&](Index i, Index j) { return entries[i % period + j * period]; });
  const MirroredMatrix<double> x(stream, cols, 1, [](Index i, Index) { return i % 11 - 4; });
  MirroredMatrix<double> g(stream, cols, cols, [](Index, Index) { return 5; }),
      y(stream, rows, 1, [](Index, Index) { return NAN; });
  make_dense<double>(stream, paths().back(), {cols})
      ->add_gram_and_multiply("test", a.matrix, g.matrix, x.matrix.data, y.matrix.data);
  g.fetch(), y.fetch();
  Index wrong = 0;
  for (Index i = 0; i < std::min(rows, period); ++i) {
    double expected_y = 0;
    const auto repeats = static_cast<double>(share_of(rows, period, i).count);
    for (Index j = 0; j < cols; ++j) {
      expected_y += a(i, j) * x(j, 0);
      for (Index k = 0; k <= j; ++k)
        g.host[k + j * g.matrix.stride] -= repeats * entries[i + j * period] * entries[i + k * period];
    }
    for (Index row = i; row < rows; row += period) wrong += y(row, 0) == expected_y ? 0 : 1;
  }
  for (Index j = 0; j < cols; ++j) {
    for (Index k = 0; k <= j; ++k) wrong += g(k, j) == 5 ? 0 : 1;
  }
  CAPTURE(rows, cols);
  CHECK(wrong == 0);
}

TEST_CASE("a Gram product that also gives aT (a x) is exact, whatever the alignment, and other paths refuse it") {
  const auto stream = make_streams(1).front();
  const auto [rows, cols] = GENERATE(table<Index, Index>(
      {{1, 65}, {33, 96}, {200'001, 97}, {100'002, 129}, {5000, 161}, {70'001, 200}, {70'002, 256}, {9, 257}}));
  const auto dense = make_dense<double>(stream, paths().back(), {cols});
  const MirroredMatrix<double> x(stream, cols, 1, [](Index i, Index) { return i % 11 - 4; });
  MirroredMatrix<double> g(stream, cols, cols, [](Index, Index) { return 5; }),
      z(stream, cols, 1, [](Index, Index) { return 7; });
  if (!dense->fuses_normal_product(cols)) {
    CHECK_THROWS_WITH(dense->add_gram_and_normal_product("test", g.matrix, g.matrix, x.matrix.data, z.matrix.data),
                      mentions("cannot fuse"));
    return;
  }
  constexpr Index period = 37;
  const MirroredMatrix<double> a(stream, rows, cols,
                                 [](Index i, Index j) { return std::round(3 * draw(i % period, j)); });
  dense->add_gram_and_normal_product("test", a.matrix, g.matrix, x.matrix.data, z.matrix.data);
  g.fetch(), z.fetch();
  Index wrong = 0;
  for (Index j = 0; j < cols; ++j) {
    double expected_z = 7;
    for (Index k = 0; k < cols; ++k) {
      double sum = 0;
      for (Index i = 0; i < std::min(rows, period); ++i)
        sum += a(i, j) * a(i, k) * static_cast<double>(share_of(rows, period, i).count);
      wrong += k > j || g(k, j) == 5 + sum ? 0 : 1;
      expected_z += sum * x(k, 0);
    }
    wrong += z(j, 0) == expected_z ? 0 : 1;
  }
  CAPTURE(rows, cols);
  CHECK(wrong == 0);
}

TEMPLATE_TEST_CASE("the Gram matrix, its factor and the solve give orthonormal columns", "", float, double) {
  const auto stream = make_streams(1).front();
  const Index cols = GENERATE(1, 17, 33, 130, 291), rows = cols > 200 ? 901 : 400;
  for (const auto path : paths()) {
    const auto dense = make_dense<TestType>(stream, path, {cols});
    MirroredMatrix<TestType> a(stream, rows, cols, draw), g(stream, cols, cols, [](Index, Index) { return 0; });
    MirroredMatrix<int> failed(stream, 1, 1, [](Index, Index) { return 0; });
    dense->add_gram("test", a.matrix.row_block(0, 150), g.matrix);
    dense->add_gram("test", a.matrix.row_block(150, rows - 150), g.matrix);
    dense->cholesky(g.matrix, failed.matrix.data);
    dense->solve_right("test", g.matrix, a.matrix);
    a.fetch();
    Index wrong = 0;
    for (Index j = 0; j < cols; ++j) {
      for (Index k = 0; k <= j; ++k) {
        double dot = j == k ? -1 : 0;
        for (Index i = 0; i < rows; ++i) dot += a(i, j) * a(i, k);
        wrong += std::abs(dot) < 100 * std::numeric_limits<TestType>::epsilon() ? 0 : 1;
      }
    }
    CHECK(wrong == 0);
    failed.fetch();
    CHECK(failed(0, 0) == 0);

    const MirroredMatrix<TestType> indefinite(stream, cols, cols, [](Index i, Index j) { return i == j ? -1 : 0; });
    dense->cholesky(indefinite.matrix, failed.matrix.data);
    failed.fetch();
    CHECK(failed(0, 0) != 0);
  }
}

TEST_CASE("eigenvalues and singular values match a known spectrum on either side of each change of kernel") {
  const auto stream = make_streams(1).front();
  const bool on_host = device::build().runs_on_host, is_symmetric = GENERATE(true, false);
  const Index n = GENERATE(1, 2, 3, 9, 16, 32, 33, 64, 65, 129, 256, 257, 513, 700, 1100, 1921, 2048, 2401, 3100, 4801);
  const auto path = GENERATE(Path::portable, paths().back());
  const Index streams = GENERATE(1, 4);
  const bool has_two_stages = n == 2048 && path == Path::vendor;  // on a CPU, LAPACK first reduces it to a band
  if (on_host && (streams > 1 || (n > 257 && !(is_symmetric && (n == 700 || has_two_stages))))) return;
  if ((path == Path::portable && (streams > 1 || n > 2048)) || (n > 2401 && (streams > 1 || !is_symmetric))) return;
  // min(i, j) + 1 is the inverse of a second-difference matrix, and the Gram matrix of a triangle of ones.
  const MirroredMatrix<double> a(
      stream, n, n, [&](Index i, Index j) { return is_symmetric ? (i <= j ? i + 1.0 : NAN) : (i <= j ? 1 : 0); });
  const Buffer<double> values("test", n);
  const Buffer<int> failed("test", 1);
  const auto dense = make_dense<double>(stream, path, {n, 0, n % 2 == 1, streams});
  stream.zero(failed.data(), 1);
  is_symmetric ? dense->eigenvalues(a.matrix, values.data(), failed.data())
               : dense->singular_values(a.matrix, values.data(), failed.data());
  auto got = download(stream, values.data(), n);
  std::sort(got.rbegin(), got.rend());
  const auto expected = [&](Index k) {
    return std::pow(0.5 / std::sin((2 * k + 1) * std::numbers::pi / (4 * n + 2)), is_symmetric ? 2 : 1);
  };
  Index wrong = 0;
  for (Index k = 0; k < n; ++k) wrong += std::abs(got[k] - expected(k)) < 1e-14 * expected(0) ? 0 : 1;
  CAPTURE(n, is_symmetric, path, streams);
  CHECK(wrong == 0);
}

TEST_CASE("every path refuses shapes that do not fit each other or its capacity") {
  const auto stream = make_streams(1).front();
  const MirroredMatrix<double> tall(stream, 5, 2, draw), square(stream, 3, 3, draw);
  const auto a = tall.matrix, g = square.matrix, two = g.block(0, 2, 0, 2);
  for (const auto path : paths()) {
    const auto dense = make_dense<double>(stream, path, {2, 4});
    CHECK_THROWS_WITH(dense->multiply("test", Op::none, 1, a, g, 0, a), mentions("multiply: b is 3 x 3, not 2 x 3"));
    CHECK_THROWS_WITH(dense->multiply("test", Op::transpose, 1, a, a, 0, g), mentions("c is 3 x 3, not 2 x 2"));
    CHECK_THROWS_WITH(dense->add_gram("test", a, g), mentions("g is 3 x 3, not 2 x 2"));
    CHECK_THROWS_WITH(dense->add_gram("test", {a.data, 5, 2, 4}, two), mentions("with a stride of 4"));
    CHECK_THROWS_WITH(dense->solve_right("test", g, a), mentions("r is 3 x 3, not 2 x 2"));
    CHECK_THROWS_WITH(dense->cholesky(a, nullptr), mentions("is 5 x 2, not 2 x 2"));
    CHECK_THROWS_WITH(dense->eigenvalues(g, a.data, nullptr), mentions("Capacity, whose cols is 2"));
    CHECK_THROWS_WITH(dense->singular_values(g, a.data, nullptr), mentions("Capacity, whose cols is 2"));
    CHECK_THROWS_WITH(dense->svd(two, a.data, two, two, nullptr), mentions("needs a Capacity with vectors"));
    CHECK_THROWS_WITH(dense->qr(a, g.data, nullptr), mentions("whose qr_rows is 4"));
    CHECK_THROWS_WITH(dense->apply_q(a, g.data, g, nullptr), mentions("c is 3 x 3, not 5 x 3"));
  }
}
