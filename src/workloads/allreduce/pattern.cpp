#include <tributary/workloads/allreduce/pattern.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include <tributary/device/kernels.hpp>

namespace tributary::allreduce {
namespace {

using comm::Reduction;
using comm::Type;

/// The pattern's numbers, as doubles.
class Terms {
 public:
  explicit Terms(const Pattern& pattern) : pattern_(pattern) {
    // The bits of a magnitude that each type holds exactly; fewer for the widest, so that doubles can check them.
    constexpr std::array bits{24, 48, 11, 8, 7, 8, 31, 32, 48, 48};
    const int type_bits = bits[static_cast<int>(pattern.type)];
    const double most = std::ldexp(1, type_bits) - 1;
    const bool is_sum = pattern.reduction == Reduction::sum || pattern.reduction == Reduction::avg;
    // Where the ranks are too many for the type, they take turns, and the others give 0, or 1 in a product.
    active_ = pattern.reduction == Reduction::prod
                  ? 4
                  : static_cast<int>(std::min<double>(pattern.ranks, is_sum ? most : 1e9));
    high_ = pattern.reduction == Reduction::prod ? 3 : is_sum ? std::floor(most / active_) : most;
    is_signed_ = pattern.type != Type::u8 && pattern.type != Type::u32 && pattern.type != Type::u64;
    const bool may_round = pattern.divides_first && pattern.reduction == Reduction::avg && pattern.type < Type::i8 &&
                           (pattern.ranks & (pattern.ranks - 1)) != 0;
    slack_ = may_round ? (pattern.ranks + 2) * std::ldexp(1, pattern.type == Type::f64 ? -53 : -type_bits) : 0;
  }

  KOKKOS_INLINE_FUNCTION double of(int rank, Index i) const {
    const bool is_product = pattern_.reduction == Reduction::prod;
    if (active_ < pattern_.ranks && (rank + i) % pattern_.ranks >= active_) return is_product ? 1 : 0;
    const auto draw = static_cast<std::uint64_t>(i) * pattern_.ranks + rank;
    const auto size = static_cast<double>(static_cast<Index>(pattern_.draws.unit(draw) * high_) + 1);
    return is_signed_ && (pattern_.draws.bits(draw) & 1) != 0 ? -size : size;
  }

  template <class T>
  KOKKOS_INLINE_FUNCTION bool is_right(T got, Index i) const {
    double result = of(0, i), size = compat::math::fabs(result);
    for (int rank = 1; rank < pattern_.ranks; ++rank) {
      const double term = of(rank, i);
      size += compat::math::fabs(term);
      result = pattern_.reduction == Reduction::prod  ? result * term
               : pattern_.reduction == Reduction::min ? (term < result ? term : result)
               : pattern_.reduction == Reduction::max ? (term > result ? term : result)
                                                      : result + term;
    }
    if (pattern_.reduction == Reduction::avg) result /= pattern_.ranks;
    const double error = static_cast<double>(got) - static_cast<double>(static_cast<T>(result));
    return compat::math::fabs(error) <= slack_ * size / pattern_.ranks;
  }

 private:
  Pattern pattern_;
  int active_;
  double high_, slack_;
  bool is_signed_;
};

template <class T>
void fill_as(const Stream& stream, Terms terms, int rank, T* data, Index count) {
  for_each(
      stream, "tributary::allreduce::fill", count,
      KOKKOS_LAMBDA(Index i) { data[i] = static_cast<T>(terms.of(rank, i)); });
}

template <class T>
void count_wrong_as(const Stream& stream, Terms terms, const T* data, Index count, Index* wrong) {
  reduce(
      stream, "tributary::allreduce::count_wrong", count,
      KOKKOS_LAMBDA(Index i, Index & sum) { sum += terms.is_right(data[i], i) ? 0 : 1; }, Scalar<Index>(wrong));
}

}  // namespace

void fill(const Stream& stream, const Pattern& pattern, int rank, void* data, Index count) {
  visit(pattern.type,
        [&](auto zero) { fill_as(stream, Terms(pattern), rank, static_cast<decltype(zero)*>(data), count); });
}

void count_wrong(const Stream& stream, const Pattern& pattern, const void* data, Index count, Index* wrong) {
  visit(pattern.type, [&](auto zero) {
    count_wrong_as(stream, Terms(pattern), static_cast<const decltype(zero)*>(data), count, wrong);
  });
}

}  // namespace tributary::allreduce
