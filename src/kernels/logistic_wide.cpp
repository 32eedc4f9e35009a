// The logistic pass for GPUs where rows are too long for all its registers, or not contiguous. The matrix is cut into
// tiles, a band of rows by a stripe of columns. Each tile is read twice: for its part of the band's dot products, and a
// little later, while it is still in the cache, for its part of the gradient.
//
// Teams draw numbered tickets, and each ticket has a job of either kind. A job waits only for jobs on earlier tickets,
// which running teams already hold, so this cannot deadlock however few teams run at once.
#include <algorithm>

#include <tributary/device/runtime.hpp>
#include <tributary/kernels/logistic_pass.hpp>
#include <tributary/kernels/mail.hpp>

namespace tributary::kernels {
namespace {

constexpr int stripe_cols = 128, band_bytes = 256;  // a tile has 32 KiB

Index stripes_of(Index cols) {
  return std::max<Index>(in_units(cols, stripe_cols), 1);
}

template <class Real>
struct StripedPass {
  static constexpr int workers = 256, resident = 4, band = band_bytes / sizeof(Real), lanes = 32;
  /// For a band's residuals, groups of workers deal its stripes among them, and each loads several at once.
  static constexpr int groups = workers / band, at_once = 128 / sizeof(Real);
  using Shares = double[band][lanes + 1];
  static constexpr int scratch_bytes = scratch_for<Shares, Real[band], int[1]>;
  using Bits = Letter<Real>;

  LogisticPass<Real> pass;
  Bits* mail;  ///< for each band: each stripe's part of the dot products, then the residuals
  int* last_ticket;
  int stripes, tiles, residual_lag, gradient_lag;

  KOKKOS_FORCEINLINE_FUNCTION Bits* place(int which_band, int stripe, int row) const {
    return mail + (Index{which_band} * (stripes + 1) + stripe) * band + row;
  }
  /// The value at `from`, whose `bits` were seen a moment ago.
  KOKKOS_FORCEINLINE_FUNCTION static Real await(const Bits* from, Bits bits = no_letter) {
    while (bits == no_letter) bits = device::load_from_all(from);
    return compat::bit_cast<Real>(bits);
  }

  KOKKOS_INLINE_FUNCTION void find_dots(const Crew<workers>& crew, const Scratch<Shares>& shares, int tile) const {
    constexpr int apart = workers / lanes, own_rows = band / apart, own_cols = stripe_cols / lanes;
    const auto& x = pass.x;
    crew.each([&](int worker) {
      const Index top = Index{tile / stripes} * band + worker / lanes,
                  left = Index{tile % stripes} * stripe_cols + worker % lanes;
      const int rows = static_cast<int>(lesser(rows_of(x) - top, band)),
                cols = static_cast<int>(lesser(cols_of(x) - left, stripe_cols));
      const Real* const corner = x.data() + top * row_step(x) + left * col_step(x);
      Real entries[own_rows][own_cols], weights[own_cols];
#pragma unroll
      for (int r = 0; r < own_rows; ++r) {
        for (int c = 0; c < own_cols; ++c) {
          entries[r][c] =
              r * apart < rows && c * lanes < cols ? corner[r * apart * row_step(x) + c * lanes * col_step(x)] : 0;
        }
      }
      for (int c = 0; c < own_cols; ++c) weights[c] = c * lanes < cols ? pass.weights(left + Index{c} * lanes) : 0;
      for (int r = 0; r < own_rows; ++r) {
        shares(worker / lanes + r * apart, worker % lanes) =
            pairwise_sum<own_cols>([&](int c) { return entries[r][c] * weights[c]; });
      }
    });
    crew.barrier();
    crew.each([&](int row) {
      if (row >= band) return;
      post(place(tile / stripes, tile % stripes, row),
           static_cast<Real>(pairwise_sum<lanes>([&](int lane) { return shares(row, lane); })));
    });
  }

  KOKKOS_INLINE_FUNCTION void find_residuals(const Crew<workers>& crew, const Scratch<Shares>& shares,
                                             int which) const {
    crew.barrier();
    crew.each([&](int worker) {
      double sum = 0;
      for (int first = worker / band; first < stripes; first += groups * at_once) {
        const auto from = [&](int k) { return place(which, first + k * groups, worker % band); };
        Bits bits[at_once];
        for (int k = 0; k < at_once; ++k) bits[k] = first + k * groups < stripes ? device::load_from_all(from(k)) : 0;
        for (int k = 0; k < at_once; ++k) sum += await(from(k), bits[k]);
      }
      shares(worker % band, worker / band) = sum;
    });
    crew.barrier();
    crew.each([&](int row) {
      if (row >= band) return;
      const Index i = Index{which} * band + row;
      const auto z = static_cast<Real>(pairwise_sum<groups>([&](int g) { return shares(row, g); }) + pass.offset());
      LossSum<Real> loss;
      const Real residual = i < rows_of(pass.x) ? loss.add(z, pass.y(i)) : 0;
      post(place(which, stripes, row), residual);
      shares(row, 0) = residual;
      shares(row, 1) = loss.total();
    });
    crew.barrier();
    crew.each([&](int worker) {
      if (worker >= 2) return;
      pass.slots(which, worker * (cols_of(pass.x) + 1)) +=
          pairwise_sum<band>([&](int row) { return shares(row, worker); });
    });
  }

  KOKKOS_INLINE_FUNCTION void add_gradient(const Crew<workers>& crew, const Scratch<Shares>& shares,
                                           const Scratch<Real[band]>& residuals, int tile) const {
    constexpr int layers = workers / stripe_cols, own_rows = band / layers;
    const auto& x = pass.x;
    const int which = tile / stripes;
    const auto col_of = [&](int worker) { return Index{tile % stripes} * stripe_cols + worker % stripe_cols; };
    typename Crew<workers>::template Own<Real[own_rows]> entries;
    crew.each([&](int worker) {
      const Index top = Index{which} * band + Index{worker / stripe_cols} * own_rows;
      const int rows = col_of(worker) < cols_of(x) ? static_cast<int>(lesser(rows_of(x) - top, band)) : 0;
      const Real* const corner = x.data() + top * row_step(x) + col_of(worker) * col_step(x);
#pragma unroll
      for (int r = 0; r < own_rows; ++r)
        entries[worker][r] = r < rows ? device::load_for_last_time(corner + r * row_step(x)) : 0;
      if (worker < band) residuals(worker) = await(place(which, stripes, worker));
    });
    crew.barrier();
    double* const sums = shares.data();
    crew.each([&](int worker) {
      sums[worker] = pairwise_sum<own_rows>(
          [&](int r) { return entries[worker][r] * residuals(worker / stripe_cols * own_rows + r); });
    });
    crew.barrier();
    crew.each([&](int worker) {
      if (worker >= stripe_cols || col_of(worker) >= cols_of(x)) return;
      // No other worker adds here; the atomic only saves the wait for a load.
      Kokkos::atomic_add(&pass.slots(which, 1 + col_of(worker)),
                         pairwise_sum<layers>([&](int k) { return sums[worker + k * stripe_cols]; }));
    });
  }

  KOKKOS_INLINE_FUNCTION void operator()(const Team& team) const {
    const Crew<workers> crew(team);
    const auto shares = crew.template scratch<Shares>();
    const auto residuals = crew.template scratch<Real[band]>();
    const auto drawn = crew.template scratch<int[1]>();
    while (true) {
      crew.each([&](int worker) {
        if (worker == 0) drawn(0) = Kokkos::atomic_fetch_add(last_ticket, 1) + 1;
      });
      crew.barrier();
      const int ticket = drawn(0), complete = ticket - residual_lag + 1;  // tiles whose dot products should be done
      if (ticket >= tiles + gradient_lag) return;
      if (ticket < tiles) find_dots(crew, shares, ticket);
      if (complete > 0 && complete <= tiles && complete % stripes == 0)
        find_residuals(crew, shares, complete / stripes - 1);
      if (ticket >= gradient_lag) add_gradient(crew, shares, residuals, ticket - gradient_lag);
      crew.barrier();
    }
  }
};

}  // namespace

Index striped_mail_bytes(Index cols, Index slots) {
  return (slots * (stripes_of(cols) + 1) + 1) * band_bytes;
}

template <class Real>
Index logistic_by_stripes(const Stream& stream, const LogisticPass<Real>& pass) {
  using Kernel = StripedPass<Real>;
  const Index rows = rows_of(pass.x), cols = cols_of(pass.x), most_bands = rows_of(pass.slots);
  const int stripes = static_cast<int>(stripes_of(cols)),
            teams = Kernel::resident * device::properties().multiprocessors;
  const device::Operation operation(stream, logistic_label);
  for (Index first = 0; first < rows; first += most_bands * Kernel::band) {
    const Index count = lesser(most_bands * Kernel::band, rows - first), bands = in_units(count, Kernel::band);
    const int tiles = static_cast<int>(bands * stripes), league = lesser(teams, tiles);
    stream.poison(pass.mail, striped_mail_bytes(cols, bands));
    // A job follows those that it waits for by about as long as they take.
    const int lag = league / 8;
    launch_crews(stream, logistic_label, league,
                 Kernel{pass.rows(first, count), reinterpret_cast<typename Kernel::Bits*>(pass.mail + band_bytes),
                        reinterpret_cast<int*>(pass.mail), stripes, tiles, lag,
                        lag + stripes + (1 + in_units(stripes, Kernel::groups * Kernel::at_once)) * lag});
  }
  return lesser(most_bands, in_units(rows, Kernel::band));
}
template Index logistic_by_stripes(const Stream&, const LogisticPass<float>&);
template Index logistic_by_stripes(const Stream&, const LogisticPass<double>&);

}  // namespace tributary::kernels
