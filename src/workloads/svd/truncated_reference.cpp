#include <tributary/workloads/svd/truncated_reference.hpp>

#include <cmath>

#include <tributary/io/format.hpp>
#include <tributary/linalg/small.hpp>
#include <tributary/workloads/exact_sum.hpp>

namespace tributary::svd {
namespace {

double share_of_scale(double error, double scale) {
  return error == 0 ? 0 : error / scale;
}

HostMatrix all_dots(const comm::World& world, const Side& side, const HostMatrix& a, const HostMatrix& b) {
  auto products = product(a, b, true);
  if (side.is_split) world.sum(products.values);
  return products;
}

double length_of(const comm::World& world, const Side& side, const double* x) {
  const double squares = exact_sum(side.own.count, [=](Index i) { return x[i] * x[i]; });
  return std::sqrt(side.is_split ? world.sum(squares) : squares);
}

HostMatrix whole_product(const comm::World& world, const HostProduct& a, bool transpose, const HostMatrix& x) {
  auto y = a(transpose, x);
  if (transpose) world.sum(y.values);
  return y;
}

/// From below, the norm of what is left of the matrix without these vectors, by bidiagonalisation.
double norm_of_rest(const comm::World& world, const HostProduct& a, const HostVectors& left, const HostVectors& right) {
  constexpr Index steps = 24;
  HostMatrix now = HostMatrix::zeros(right.own.rows, 1), before = HostMatrix::zeros(left.own.rows, 1);
  for (Index j = 0; j < now.rows; ++j) now.values[j] = Random(0, 5).centred(j);
  auto bidiagonal = HostMatrix::zeros(steps, steps);
  double longest = 0;
  for (Index step = 0; step < 2 * steps; ++step) {
    const bool is_left = step % 2 == 1;
    const auto& known = is_left ? left : right;
    for (int pass = 0; pass < 2; ++pass) {
      const auto part = product(known.own, all_dots(world, known.side, known.own, now));
      std::transform(now.values.begin(), now.values.end(), part.values.begin(), now.values.begin(), std::minus());
    }
    const double length = world.max(length_of(world, known.side, now.column(0)));
    if (!(length > 1e-8 * longest)) break;
    if (step > 0) longest = std::max(longest, bidiagonal((step - 1) / 2, step / 2) = length);
    for (double& entry : now.values) entry /= length;
    auto next = whole_product(world, a, is_left, now);
    for (Index i = 0; i < next.rows; ++i) next.values[i] -= length * before.values[i];
    before = std::exchange(now, std::move(next));
  }
  return linalg::small_svd(bidiagonal.values, steps).values.front();
}

}  // namespace

HostMeans centre_on_host(const comm::World& world, HostMatrix& a, bool is_transposed, Index samples) {
  HostMeans found{std::vector<double>(is_transposed ? a.rows : a.cols)};
  const auto for_all = [&](auto call) {
    for (Index j = 0; j < a.cols; ++j) {
      for (Index i = 0; i < a.rows; ++i) call(is_transposed ? i : j, a(i, j));
    }
  };
  for_all([&](Index, double entry) { found.largest = std::max(found.largest, std::abs(entry)); });
  found.largest = world.max(found.largest);
  // Each pass removes what rounding left of the one before.
  for (int pass = 0; pass < 3; ++pass) {
    std::vector<double> sums(found.means.size()), lost(sums.size());
    if (is_transposed) for_all([&](Index f, double entry) { add_exactly(sums[f], lost[f], entry); });
    for (Index f = 0; f < std::ssize(sums); ++f) {
      sums[f] += is_transposed ? lost[f] : exact_sum(a.rows, [&](Index i) { return a(i, f); });
    }
    if (!is_transposed) world.sum(sums);
    for (Index f = 0; f < std::ssize(sums); ++f) found.means[f] += sums[f] /= static_cast<double>(samples);
    for_all([&](Index f, double& entry) { entry -= sums[f]; });
  }
  found.norm =
      std::sqrt(world.sum(exact_sum(std::ssize(a.values), [&](Index at) { return a.values[at] * a.values[at]; })));
  return found;
}

template <class Real>
HostMeans sparse_means(const comm::World& world, const kernels::Csr<Real>& a, Index samples) {
  HostMeans found{std::vector<double>(a.cols)};
  std::vector<double> lost(a.cols), counts(a.cols);
  for (Index at = 0; at < a.nonzeros(); ++at) {
    add_exactly(found.means[a.columns[at]], lost[a.columns[at]], a.values[at]);
    ++counts[a.columns[at]];
    found.largest = std::max<double>(found.largest, std::abs(a.values[at]));
  }
  found.largest = world.max(found.largest);
  for (Index j = 0; j < a.cols; ++j) found.means[j] = (found.means[j] + lost[j]) / static_cast<double>(samples);
  world.sum(found.means);
  const double stored =
      exact_sum(a.nonzeros(), [&](Index at) { return std::pow(a.values[at] - found.means[a.columns[at]], 2); });
  const double absent =
      exact_sum(a.cols, [&](Index j) { return (a.rows() - counts[j]) * std::pow(found.means[j], 2); });
  found.norm = std::sqrt(world.sum(stored + absent));
  return found;
}

study::Check compare_means(const std::vector<double>& means, const HostMeans& expected, double tolerance) {
  study::Check check{0, tolerance, "the means"};
  for (std::size_t f = 0; f < means.size() && !std::isnan(check.error); ++f) {
    const double error = share_of_scale(std::abs(means[f] - expected.means[f]), expected.largest);
    if (!(error <= check.error)) check.error = error;
  }
  return check;
}

study::Check compare_norm(double norm, const HostMeans& expected, double tolerance) {
  return {share_of_scale(std::abs(norm - expected.norm), expected.norm), tolerance, "the total variance"};
}

HostProduct dense_product(const HostMatrix& a) {
  return [&a](bool transpose, const HostMatrix& x) { return product(a, x, transpose); };
}

template <class Real>
HostProduct sparse_product(const kernels::Csr<Real>& a, const std::vector<double>& means) {
  return [&a, &means](bool transpose, const HostMatrix& x) {
    auto y = HostMatrix::zeros(transpose ? a.cols : a.rows(), x.cols);
    for (Index k = 0; k < x.cols; ++k) {
      const double* const in = x.column(k);
      double* const out = y.column(k);
      const double weight =
          means.empty() ? 0 : exact_sum(x.rows, [&](Index i) { return transpose ? in[i] : means[i] * in[i]; });
      for (Index i = 0; i < a.rows(); ++i) {
        double sum = -weight;
        for (Index at = a.offsets[i]; at < a.offsets[i + 1]; ++at) {
          transpose ? out[a.columns[at]] += a.values[at] * in[i] : sum += a.values[at] * in[a.columns[at]];
        }
        if (!transpose) out[i] = sum;
      }
      for (Index j = 0; transpose && j < std::ssize(means); ++j) out[j] -= weight * means[j];
    }
    return y;
  };
}

study::Check check_triplets(const comm::World& world, const HostProduct& a, const HostVectors& left,
                            const std::vector<double>& values, const HostVectors& right, double tolerance) {
  const auto count = std::ssize(values);
  study::Check check{0, tolerance};
  for (const bool transpose : {false, true}) {
    const auto &from = transpose ? left : right, &to = transpose ? right : left;
    auto residuals = whole_product(world, a, transpose, from.own);
    const auto products = all_dots(world, to.side, to.own, to.own);
    for (Index k = 0; k < count; ++k) {
      for (Index i = 0; i < residuals.rows; ++i) residuals(i, k) -= values[k] * to.own(i, k);
      const double error = share_of_scale(length_of(world, to.side, residuals.column(k)), values.front());
      check = worse(check, {error, tolerance, formatted("the residual of singular value {}", k + 1)});
      for (Index i = 0; i <= k; ++i) {
        const double departure = std::abs(products(i, k) - (i == k ? 1 : 0));
        if (!(departure <= check.error)) check = worse(check, {departure, tolerance, "the vectors' orthonormality"});
      }
    }
  }
  if (count == std::min(left.side.total, right.side.total) || world.any(!check.passed())) return check;
  const double excess = std::fdim(norm_of_rest(world, a, left, right), values.back());
  return worse(check, {share_of_scale(excess, values.front()), tolerance, "a larger value that was missed"});
}

template HostMeans sparse_means(const comm::World&, const kernels::Csr<float>&, Index);
template HostMeans sparse_means(const comm::World&, const kernels::Csr<double>&, Index);
template HostProduct sparse_product(const kernels::Csr<float>&, const std::vector<double>&);
template HostProduct sparse_product(const kernels::Csr<double>&, const std::vector<double>&);

}  // namespace tributary::svd
