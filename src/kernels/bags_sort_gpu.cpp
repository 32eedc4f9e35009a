// A pass of the radix sort for GPUs. Each gang of 32 workers tallies the digits of one strip of uses. The tallies are
// summed into starting places. Then each gang deals its strip out, 32 uses at a time, in their order.
// The atomics are on integers in scratch memory, and no result depends on the order in which they land.
#include <tributary/kernels/bags_pass.hpp>

namespace tributary::kernels {
namespace {

struct SortByGangs {
  static constexpr int gang_size = 32, gangs = 4, workers = gangs * gang_size;
  static constexpr int in_flight = 8;  // uses, for each worker
  using ByDigit = std::uint32_t[gangs][SortPass::most_digits];

  SortPass pass;
  int crews_of_table;

  KOKKOS_FORCEINLINE_FUNCTION int strip_of(int crew, int worker) const {
    return crew % crews_of_table * gangs + worker / gang_size;
  }

  /// A worker's next uses, from `offset` in its gang's strip.
  KOKKOS_FORCEINLINE_FUNCTION void fetch(int crew, int worker, int offset, std::uint32_t end,
                                         Use (&uses)[in_flight]) const {
    const std::uint32_t first = strip_of(crew, worker) * SortPass::strip + offset + worker % gang_size;
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      const std::uint32_t at = first + i * gang_size;
      uses[i] = at < end ? pass.read(crew / crews_of_table, at) : Use{no_row, 0};
    }
  }
};

struct TallyDigits : SortByGangs {
  static constexpr int resident = 8, scratch_bytes = scratch_for<ByDigit>;

  KOKKOS_INLINE_FUNCTION void operator()(const Team& team) const {
    const Crew<workers> crew(team);
    const auto tally = crew.scratch<ByDigit>();
    const int table = crew.number() / crews_of_table;
    const std::uint32_t end = pass.end(table);
    crew.each([&](int worker) {
      for (int digit = worker % gang_size; digit < pass.digits; digit += gang_size)
        tally(worker / gang_size, digit) = 0;
    });
    crew.barrier<gang_size>();
    crew.each([&](int worker) {
      for (int offset = 0; offset < SortPass::strip; offset += in_flight * gang_size) {
        Use uses[in_flight];
        fetch(crew.number(), worker, offset, end, uses);
#pragma unroll
        for (const Use use : uses) {
          if (use.row != no_row) Kokkos::atomic_add(&tally(worker / gang_size, pass.digit_of(use)), 1U);
        }
      }
    });
    crew.barrier<gang_size>();
    crew.each([&](int worker) {
      const int strip = strip_of(crew.number(), worker);
      for (int digit = worker % gang_size; strip < pass.strips && digit < pass.digits; digit += gang_size) {
        pass.tally_at(table, strip)[digit] = tally(worker / gang_size, digit);
      }
    });
  }
};

/// Replaces each strip's tally by the sum of those before it.
void sum_tallies(const Stream& stream, const SortPass& pass) {
  for_each(
      stream, sort_label, Index{pass.tables} * pass.digits, KOKKOS_LAMBDA(Index index) {
        constexpr int in_flight = 16;
        std::uint32_t* const column = pass.tally_at(index / pass.digits, 0) + index % pass.digits;
        std::uint32_t sum = 0;
        for (Index first = 0; first <= pass.strips; first += in_flight) {
          std::uint32_t terms[in_flight];
          for (int i = 0; i < in_flight; ++i)
            terms[i] = first + i < pass.strips ? column[(first + i) * pass.digits] : 0;
          for (int i = 0; i < in_flight; ++i) {
            if (first + i <= pass.strips) column[(first + i) * pass.digits] = sum;
            sum += terms[i];
          }
        }
      });
}

KOKKOS_FORCEINLINE_FUNCTION std::uint32_t ones_in(std::uint32_t bits) {
  bits -= bits >> 1 & 0x55555555;
  bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
  return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

struct DealUses : SortByGangs {
  using ByWorker = std::uint32_t[workers];
  static constexpr int resident = 6, scratch_bytes = scratch_for<ByDigit, ByDigit, ByWorker>;

  struct Worker {
    Use uses[in_flight];
    std::uint32_t peers, place;
  };

  KOKKOS_INLINE_FUNCTION void operator()(const Team& team) const {
    const Crew<workers> crew(team);
    // For each gang and digit: the next place, and a bit for each worker that holds that digit now.
    const auto next = crew.scratch<ByDigit>(), holders = crew.scratch<ByDigit>();
    const int table = crew.number() / crews_of_table;
    const std::uint32_t end = pass.end(table);
    find_starts(crew, table, next, holders);
    Use* const to = pass.to + Index{table} * pass.room;
    Crew<workers>::Own<Worker> own;
    for (int offset = 0; offset < SortPass::strip; offset += in_flight * gang_size) {
      crew.each([&](int worker) { fetch(crew.number(), worker, offset, end, own[worker].uses); });
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const auto each_holder = [&](const auto& step) {
          crew.each([&](int worker) {
            const Use use = own[worker].uses[i];
            if (use.row != no_row) step(own[worker], worker / gang_size, pass.digit_of(use), 1U << worker % gang_size);
          });
          crew.barrier<gang_size>();
        };
        each_holder(
            [&](Worker&, int gang, int digit, std::uint32_t bit) { Kokkos::atomic_or(&holders(gang, digit), bit); });
        each_holder([&](Worker& self, int gang, int digit, std::uint32_t bit) {
          self.peers = holders(gang, digit);
          self.place = next(gang, digit) + ones_in(self.peers & (bit - 1));
          to[self.place] = self.uses[i];
        });
        each_holder([&](Worker& self, int gang, int digit, std::uint32_t bit) {
          if (self.peers / 2 < bit) next(gang, digit) = self.place + 1, holders(gang, digit) = 0;  // the last of them
        });
      }
    }
  }

  /// A gang's first use of a digit goes after all uses of lower digits, and those of earlier strips.
  KOKKOS_FORCEINLINE_FUNCTION void find_starts(const Crew<workers>& crew, int table, const Scratch<ByDigit>& next,
                                               const Scratch<ByDigit>& holders) const {
    constexpr int share = SortPass::most_digits / workers;
    const auto sums = crew.scratch<ByWorker>();
    const std::uint32_t* const totals = pass.tally_at(table, pass.strips);
    const auto total_of = [&](int digit) { return digit < pass.digits ? totals[digit] : 0; };
    crew.each([&](int worker) { sums(worker) = pairwise_sum<share>(total_of, worker * share); });
    crew.barrier();
    crew.each([&](int worker) {
      std::uint32_t start = 0;
      for (int other = 0; other < worker; ++other) start += sums(other);
      for (int digit = worker * share; digit < (worker + 1) * share; ++digit) {
        holders(0, digit) = start;
        start += total_of(digit);
      }
      const bool is_counter = worker == workers - 1 && crew.number() % crews_of_table == 0;
      if (is_counter && pass.from == nullptr) pass.counts[table] = start;
    });
    crew.barrier();
    crew.each([&](int worker) {
      for (int digit = worker; digit < pass.digits; digit += workers) {
        const std::uint32_t start = holders(0, digit);
#pragma unroll
        for (int gang = 0; gang < gangs; ++gang) {
          const int strip = lesser(strip_of(crew.number(), gang * gang_size), pass.strips);
          next(gang, digit) = start + pass.tally_at(table, strip)[digit];
          holders(gang, digit) = 0;
        }
      }
    });
    crew.barrier();
  }
};

}  // namespace

void sort_pass_for_gpus(const Stream& stream, const SortPass& pass) {
  const SortByGangs shared{pass, in_units(pass.strips, SortByGangs::gangs)};
  const Index crews = Index{pass.tables} * shared.crews_of_table;
  launch_crews(stream, sort_label, crews, TallyDigits{shared});
  sum_tallies(stream, pass);
  launch_crews(stream, sort_label, crews, DealUses{shared});
}

}  // namespace tributary::kernels
