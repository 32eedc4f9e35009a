#include <tributary/measure/limits.hpp>

#include <algorithm>
#include <cmath>

#include <tributary/linalg/dense.hpp>
#include <tributary/measure/probes.hpp>
#include <tributary/measure/timing.hpp>

namespace tributary::measure {
namespace {

class Prober {
 public:
  Prober(const comm::World& world, const comm::Placement& placement)
      : world_(world), room_(world.min(placement.free_share()) / 4), is_shared_(placement.is_shared()) {}

  /// Reads data far beyond the cache; and more, if that is over too soon to dwarf the launch.
  double read_gb_s() const {
    constexpr double long_enough = 2e-3;
    const int sharers = device::build().runs_on_host ? world_.local_size() : 1;
    const double bytes = std::max(16.0 * device::properties().cache_bytes / sharers, 64e6);
    if (is_shared_) return read_gb_s(bytes / 8);
    const double first = read_gb_s(bytes), enough = 1e9 * first * long_enough;
    return world_.any(enough > bytes) ? read_gb_s(std::max(enough, bytes)) : first;
  }

  /// Lengthens the kernel until it is long enough to show the rate.
  template <class Real>
  double fma_gflop_s() const {
    const Buffer<Real> sink("tributary::limits::sink", 1);
    double best = 0, seconds = 0;
    // Twice in a row, so that one stall cannot end it early.
    for (Index rounds = 4, long_ones = 0; long_ones < 2; rounds *= 2) {
      double flops = 0;
      seconds = least_time([&] { flops = multiply_add(stream_, rounds, sink.data()); });
      best = std::max(best, 1e-9 * flops / seconds);
      long_ones = seconds > (is_shared_ ? 2e-4 : 2e-3) ? long_ones + 1 : 0;
    }
    return best;
  }

  /// The vendor's product, which may have matrix units. Doubles the matrices until one is long enough likewise.
  template <class Real>
  double gemm_gflop_s() const {
    using namespace linalg;
    const auto dense = make_dense<Real>(stream_, Path::vendor);
    double best = 0;
    for (Index n = 256; 3.0 * sizeof(Real) * std::pow(n, 2) < room_; n *= 2) {
      const Buffer<Real> data("tributary::limits::gemm", 3 * n * n);
      fill_randomly(stream_, data.data(), data.size());
      const auto part = [&](Index i) { return packed(data.data() + i * n * n, n, n); };
      double seconds = INFINITY;
      for (const Op op : {Op::none, Op::transpose}) {
        seconds = std::min(seconds, least_time([&] {
                             dense->multiply("tributary::limits::gemm", op, 1, part(0), part(1), 0, part(2));
                           }));
      }
      best = std::max(best, 2e-9 * std::pow(n, 3) / seconds);
      if (seconds > (is_shared_ ? 1e-3 : 8e-3)) break;
    }
    return best;
  }

  double link_gb_s() const {
    const auto bytes = static_cast<Index>(std::min(128e6, room_));
    const Buffer<char> on_device("tributary::limits::link", bytes),
        pinned("tributary::limits::link", bytes, Memory::pinned);
    stream_.zero(on_device.data(), bytes);
    const double down =
        least_time([&] { stream_.copy("tributary::limits::link", pinned.data(), on_device.data(), bytes); });
    const double up =
        least_time([&] { stream_.copy("tributary::limits::link", on_device.data(), pinned.data(), bytes); });
    return 1e-9 * static_cast<double>(bytes) / std::min(up, down);
  }

 private:
  double read_gb_s(double bytes) const {
    const auto count = static_cast<Index>(world_.min(std::min(bytes, room_))) / 8;
    const Buffer<double> data("tributary::limits::read", count), sink("tributary::limits::sink", 1);
    fill_randomly(stream_, data.data(), count);
    double best = INFINITY;
    for (int shape = 0; shape < read_shapes; ++shape) {
      Index read = 0;
      const double seconds = least_time([&] { read = read_through(stream_, data.data(), count, shape, sink.data()); });
      best = std::min(best, seconds / static_cast<double>(read));
    }
    return 8e-9 / best;
  }

  double least_time(const std::function<void()>& enqueue) const {
    const auto finish = [&] { stream_.wait("tributary::limits: the probe is complete"); };
    // Ranks drift apart, and the last to finish has the memory to itself; the slowest time allows for that.
    return time_step(world_, {enqueue, finish, finish}, {.warmup = 1, .repeat = is_shared_ ? 1 : 3}).seconds.min;
  }

  const comm::World& world_;
  Stream stream_ = make_streams(1).front();
  double room_;
  bool is_shared_;  // then no case is rated, and rough figures will do
};

}  // namespace

study::Parameters measure_limits(const comm::World& world, const comm::Placement& placement) {
  const Prober prober(world, placement);
  study::Parameters limits;
  limits.set("read_gb_s", prober.read_gb_s());
  const double fma_f64 = prober.fma_gflop_s<double>(), fma_f32 = prober.fma_gflop_s<float>();
  const bool has_vendor = !linalg::libraries_of(linalg::Path::vendor).empty();
  limits.set("gemm_f64_gflop_s", has_vendor ? prober.gemm_gflop_s<double>() : fma_f64);
  limits.set("gemm_f32_gflop_s", has_vendor ? prober.gemm_gflop_s<float>() : fma_f32);
  limits.set("fma_f64_gflop_s", fma_f64);
  limits.set("fma_f32_gflop_s", fma_f32);
  limits.set("link_gb_s", device::build().runs_on_host ? study::Value() : prober.link_gb_s());
  return limits;
}

void rate_against_limits(const study::Parameters& limits, int ranks, double cache_bytes, study::CaseResult& result) {
  const auto& work = result.work;
  if (!result.seconds || work.working_set <= cache_bytes * ranks) return;
  // The higher of the two, so that a slow library cannot flatter itself or any other product.
  const std::string unit = result.planned.parameters.is("precision", "f32") ? "_f32_gflop_s" : "_f64_gflop_s";
  const auto arithmetic = (limits.number("gemm" + unit) > limits.number("fma" + unit) ? "gemm" : "fma") + unit;
  for (const auto& [limit, amount] :
       study::NamedNumbers{{"read_gb_s", work.bytes}, {arithmetic, work.flops}, {"link_gb_s", work.link_bytes}}) {
    const double rate = limits.number(limit).value_or(0);
    const double share = rate > 0 ? 1e-9 * amount / (rate * ranks) / result.seconds->median : 0;
    if (share <= result.efficiency.value_or(0)) continue;
    result.efficiency = share;
    result.limit = limit;
  }
}

}  // namespace tributary::measure
