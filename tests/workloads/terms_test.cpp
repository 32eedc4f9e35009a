#include <tributary/workloads/allreduce/hiding.hpp>
#include <tributary/workloads/allreduce/terms.hpp>

#include "catch.hpp"

using namespace tributary;
using comm::Reduction;

namespace {

/// Reduces element `i` as a transport would, rounding after every step, and passing over rank `absent`.
template <class T>
T reduced(const allreduce::Pattern& pattern, const allreduce::Terms<>& terms, Index i, int absent) {
  const auto rounded = [](double value) { return static_cast<double>(static_cast<T>(value)); };
  const bool is_average = pattern.reduction == Reduction::avg;
  const bool scales_terms = is_average && pattern.divides_first && pattern.type < comm::Type::i8;
  std::optional<double> all;
  for (int rank = 0; rank < pattern.ranks; ++rank) {
    if (rank == absent) continue;
    const double term = rounded(rounded(terms.of(rank, i)) * (scales_terms ? rounded(1.0 / pattern.ranks) : 1));
    all = !all                                   ? term
          : pattern.reduction == Reduction::prod ? rounded(*all * term)
          : pattern.reduction == Reduction::min  ? std::min(*all, term)
          : pattern.reduction == Reduction::max  ? std::max(*all, term)
                                                 : rounded(*all + term);
  }
  return static_cast<T>(all.value_or(0) / (is_average && !scales_terms ? pattern.ranks : 1));
}

struct CountedDraws {
  Random random;
  Index* count;

  std::uint64_t bits(std::uint64_t index) const { return ++*count, random.bits(index); }
  double unit(std::uint64_t index) const { return ++*count, random.unit(index); }
};

}  // namespace

TEST_CASE("the all-reduce's check passes a right result, and misses no rank, in every type on any number of ranks") {
  for (std::size_t kind = 0; kind < comm::type_names.size() * comm::reduction_names.size(); ++kind) {
    const auto type = static_cast<comm::Type>(kind / comm::reduction_names.size());
    const auto reduction = static_cast<Reduction>(kind % comm::reduction_names.size());
    for (const int ranks : {1, 2, 3, 7, 127, 254, 256, 1000}) {
      if (reduction == Reduction::avg && type >= comm::Type::i8 && ranks > allreduce::largest_exact(type)) continue;
      for (const bool divides_first : {false, true}) {
        if (divides_first && reduction != Reduction::avg) continue;
        const allreduce::Pattern pattern{type, reduction, ranks, Random(1, ranks), divides_first};
        const allreduce::Terms terms(pattern, pattern.draws);
        CAPTURE(comm::type_names[static_cast<int>(type)], reduction, ranks, divides_first);
        Index wrong = 0, missed = 0, noticed = 0;
        visit(type, [&]<class T>(T zero) {
          // In so many elements, each rank has sat in every seat.
          for (Index i = 0; i < ranks + 40; ++i) {
            const bool is_sum = reduction == Reduction::sum || reduction == Reduction::avg;
            missed += terms.is_right(zero, i);
            if (i < 40) wrong += !terms.is_right(reduced<T>(pattern, terms, i, -1), i);
            if (is_sum && terms.of(ranks / 2, i) == 0) continue;
            if (noticed >= (is_sum ? 40 : 1)) break;
            const bool passes = terms.is_right(reduced<T>(pattern, terms, i, ranks / 2), i);
            missed += is_sum && passes;
            noticed += !passes;
          }
        });
        CHECK(wrong == 0);
        CHECK(missed == 0);
        CHECK(noticed > 0);
      }
    }
  }
}

TEST_CASE("the all-reduce's check of an element takes the same few draws on 4 ranks as on a million") {
  for (const auto reduction : {Reduction::sum, Reduction::prod, Reduction::min, Reduction::max, Reduction::avg}) {
    std::vector<Index> counts;
    for (const int ranks : {4, 16, 64, 1'000'000}) {
      const allreduce::Pattern pattern{comm::Type::f32, reduction, ranks, Random(1, 0)};
      allreduce::Terms(pattern, CountedDraws{pattern.draws, &counts.emplace_back(0)}).is_right(1.0F, 5);
    }
    CHECK(counts == std::vector<Index>(4, reduction == Reduction::prod ? 8 : 2));
  }
}

TEST_CASE("what hides of an all-reduce is given with its interval, or not at all") {
  const auto steady = [](double seconds) { return study::summarise({seconds, seconds, seconds}); };
  const auto most = allreduce::hiding_of(steady(10), steady(11), steady(15));
  CHECK(most.fraction == 0.6);
  CHECK(most.finding == "60% of the all-reduce hides behind compute (57% to 63%)");
  CHECK(allreduce::hiding_of(steady(10), steady(11), steady(25)).fraction == 0);
  CHECK_THAT(allreduce::hiding_of(steady(10), steady(11), steady(8)).finding, mentions("too noisy"));
  CHECK_THAT(allreduce::hiding_of(steady(10), steady(11), study::summarise({12, 15, 19})).finding,
             mentions("too noisy"));
}
