#include <tributary/workloads/svd/reference.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include <tributary/device/random.hpp>
#include <tributary/linalg/fortran.hpp>
#include <tributary/workloads/exact_sum.hpp>

namespace tributary::svd {
namespace {

using Values = std::vector<double>;
using linalg::fortran::narrow;

/// Rotates `count` rows, which it destroys, into the triangle `r`. The last `sloping` of them are triangular too.
void absorb(Values& r, Index cols, double* rows, Index count, Index stride, Index sloping) {
  const int n = narrow(cols), panel = std::min(n, 64);
  Values reflectors(static_cast<std::size_t>(panel) * n), work(reflectors.size());
  int info = 0;
  linalg::fortran::tpqrt<double>(narrow(count), n, narrow(sloping), panel, r.data(), n, rows, narrow(stride),
                                 reflectors.data(), panel, work.data(), info);
  if (info != 0) throw std::logic_error("dtpqrt refused argument " + std::to_string(-info));
}

/// The triangle of some rows of `a`, which it destroys. By halves, since small terms would be lost on a large triangle.
Values triangle_of(HostMatrix& a, Index first, Index count) {
  if (count <= std::max<Index>(256, 16 * a.cols)) {
    Values r(a.cols * a.cols);
    if (count > 0) absorb(r, a.cols, a.column(0) + first, count, a.rows, 0);
    return r;
  }
  Values r = triangle_of(a, first, count / 2), other = triangle_of(a, first + count / 2, count - count / 2);
  absorb(r, a.cols, other.data(), a.cols, a.cols, a.cols);
  return r;
}

Values times(const HostMatrix& a, const Values& x) {
  Values y(a.rows), rounded_away(a.rows);
  for (Index j = 0; j < a.cols; ++j) {
    for (Index i = 0; i < a.rows; ++i) add_exactly(y[i], rounded_away[i], a.column(j)[i] * x[j]);
  }
  std::transform(y.begin(), y.end(), rounded_away.begin(), y.begin(), std::plus());
  return y;
}

double dot(const double* a, const double* b, Index length) {
  return exact_sum(length, [=](Index i) { return a[i] * b[i]; });
}

Values transposed_times(const HostMatrix& a, const Values& x) {
  Values y(a.cols);
  for (Index j = 0; j < a.cols; ++j) y[j] = dot(a.column(j), x.data(), a.rows);
  return y;
}

Values scaled(Values values, int exponent) {
  for (double& value : values) value = std::ldexp(value, exponent);
  return values;
}

double relative(double error, double scale) {
  return error == 0 ? 0 : error / scale;
}

/// Adds each row, with random signs, to a few of 16 * cols rows. That changes no singular value by more than about a
/// quarter of itself. The root gets the sum over the ranks.
HostMatrix sketch_of(const comm::World& world, const HostMatrix& a, Index first_row) {
  constexpr Index copies = 8;
  const Index band = std::max<Index>(16 * a.cols, 2048) / copies;
  HostMatrix sketch{Values(copies * band * a.cols), copies * band, a.cols};
  const Random places(0, 1), signs(0, 2);
  std::vector<std::pair<Index, double>> targets;
  comm::in_pieces(a.rows, 4096, [&](Index first, Index count) {
    targets.clear();
    for (Index draw = (first_row + first) * copies; std::ssize(targets) < count * copies; ++draw) {
      targets.emplace_back(draw % copies * band + places.bits(draw) % band, signs.sign(draw) / std::sqrt(copies));
    }
    for (Index j = 0; j < a.cols; ++j) {
      for (Index t = 0; t < count * copies; ++t) {
        sketch.column(j)[targets[t].first] += targets[t].second * a.column(j)[first + t / copies];
      }
    }
  });
  world.sum(sketch.values);
  if (!world.is_root()) return {{}, 0, a.cols};
  return sketch;
}

}  // namespace

HostMatrix HostMatrix::block(Index first_row, Index row_count, Index first_col, Index col_count) const {
  auto part = zeros(row_count, col_count);
  for (Index j = 0; j < col_count; ++j) std::copy_n(column(first_col + j) + first_row, row_count, part.column(j));
  return part;
}

void HostMatrix::set_block(Index first_row, Index first_col, const HostMatrix& from) {
  for (Index j = 0; j < from.cols; ++j) std::copy_n(from.column(j), from.rows, column(first_col + j) + first_row);
}

HostMatrix product(const HostMatrix& a, const HostMatrix& b, bool transpose) {
  auto c = HostMatrix::zeros(transpose ? a.cols : a.rows, b.cols);
  if (c.values.empty() || b.rows == 0) return c;
  const char* const op = transpose ? "T" : "N";
  if (b.cols == 1) {
    linalg::fortran::gemv<double>(op, narrow(a.rows), narrow(a.cols), 1, a.column(0), narrow(a.rows), b.column(0), 1, 0,
                                  c.column(0), 1, 1);
  } else {
    linalg::fortran::gemm<double>(op, "N", narrow(c.rows), narrow(c.cols), narrow(b.rows), 1, a.column(0),
                                  narrow(a.rows), b.column(0), narrow(b.rows), 0, c.column(0), narrow(c.rows), 1, 1);
  }
  return c;
}

void HostMatrix::normalise(const comm::World& world) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  largest = world.max(largest);
  if (largest == 0 || std::abs(std::ilogb(largest)) < 100) return;
  exponent -= std::ilogb(largest);
  values = scaled(std::move(values), -std::ilogb(largest));
}

Values lapack_values(const comm::World& world, HostMatrix& a) {
  const int n = narrow(a.cols);
  Values r = triangle_of(a, 0, a.rows), values(n);
  for (int distance = 1; distance < world.size(); distance *= 2) {
    if ((world.rank() & distance) != 0) {
      world.send(std::as_bytes(std::span(r)), world.rank() - distance);
      break;
    }
    if (world.rank() + distance >= world.size()) continue;
    Values other(r.size());
    world.receive(std::as_writable_bytes(std::span(other)), world.rank() + distance);
    absorb(r, n, other.data(), n, n, n);
  }
  if (world.is_root()) {
    Values work(256 * values.size());
    int info = 0;
    linalg::fortran::gesvd<double>("N", "N", n, n, r.data(), n, values.data(), nullptr, 1, nullptr, 1, work.data(),
                                   narrow(std::ssize(work)), info, 1, 1);
    if (info != 0) throw std::runtime_error("the check's dgesvd did not converge");
  }
  world.broadcast(values);
  return scaled(values, -a.exponent);
}

study::Check compare_values(const Values& values, const Values& expected, double tolerance) {
  study::Check check{0, tolerance};
  for (std::size_t j = 0; j < values.size(); ++j) {
    // Subnormal values have no digits to spare.
    const double error = std::max(std::abs(values[j] - expected[j]) - std::numeric_limits<double>::denorm_min(), 0.0);
    check = worse(check, {relative(error, expected[0]), tolerance, "singular value " + std::to_string(j + 1)});
  }
  return check;
}

study::Check check_by_invariants(const comm::World& world, const HostMatrix& a, Index first_row, const Values& values,
                                 double tolerance) {
  const auto own = scaled(values, a.exponent);
  const double squares = world.sum(dot(a.column(0), a.column(0), std::ssize(a.values)));
  // An error of the tolerance in each value, with random signs, changes the root of this sum by about the tolerance.
  const double norm_error = std::abs(std::sqrt(dot(own.data(), own.data(), a.cols)) - std::sqrt(squares));
  auto sketch = sketch_of(world, a, first_row);
  auto nearest = lapack_values(world, sketch);
  for (Index j = 0; j < a.cols; ++j) nearest[j] = std::clamp(own[j], nearest[j] / 1.4, nearest[j] / 0.6);
  return worse({relative(norm_error, nearest[0]), tolerance, "the root of the values' sum of squares"},
               compare_values(own, nearest, tolerance));
}

study::Check check_vectors(const comm::World& world, const HostMatrix& a, const HostMatrix& u, const Values& values,
                           const HostMatrix& vt, double tolerance) {
  const auto own = scaled(values, a.exponent);
  study::Check check{0, tolerance};
  for (int probe = 0; probe < 3; ++probe) {
    Values x(a.cols);
    for (Index j = 0; j < a.cols; ++j) x[j] = Random(probe, 3).sign(j);
    auto through_u = transposed_times(u, times(u, x)), rotated = times(vt, x);
    world.sum(through_u);
    const auto through_v = transposed_times(vt, rotated);
    for (Index j = 0; j < a.cols; ++j) {
      check = worse(check, {std::abs(through_u[j] - x[j]), tolerance, "the orthonormality of U"});
      check = worse(check, {std::abs(through_v[j] - x[j]), tolerance, "the orthonormality of V"});
      rotated[j] *= own[j];
    }
    auto residual = times(a, x);
    const auto rebuilt = times(u, rotated);
    std::transform(residual.begin(), residual.end(), rebuilt.begin(), residual.begin(), std::minus());
    const double norm = std::sqrt(world.sum(dot(residual.data(), residual.data(), a.rows)));
    // As in compare_values: each subnormal value is off by up to this much, whatever computed it.
    const double unavoidable = std::ldexp(std::numeric_limits<double>::denorm_min(), a.exponent) * std::sqrt(a.cols);
    check = worse(check, {relative(std::fdim(norm, unavoidable), own[0]), tolerance, "U S Vt"});
  }
  return check;
}

}  // namespace tributary::svd
