#pragma once

#include <cstdint>

/// Every tuned shape of the factorisations: the one file to change for a new device. The GPU values were chosen on an
/// H100. Values that meet the stated constraints all give right answers. A team is a CUDA block, and "resident" counts
/// the teams that should fit on one multiprocessor at once, which sets the launch bounds. The matrix products that the
/// factorisations call are tuned in ../dense/tuning.hpp.
namespace tributary::kernels::tuning {

// Cholesky, the triangular solve and QR: triangular.cpp and qr.cpp.

/// The columns that are factorised before a matrix product updates the rest. A thread holds one row of a panel in
/// registers, which limits its width. Each of the three team sizes below must be a multiple of it, and must divide
/// its square.
inline constexpr int panel = 32;
/// The threads of a team that works on a panel's rows, a multiple of 16.
inline constexpr int panel_threads = 128;
/// The threads of the single team that factorises a diagonal block. With more of them, each has fewer rows to update.
inline constexpr int cholesky_threads = 256;
/// The threads of a team that combines a panel's reflectors, one per trailing column. Small teams spread those columns
/// over more multiprocessors.
inline constexpr int qr_coefficient_threads = 64;
/// The resident teams of the panel kernels: few, so that each thread has the registers for its row.
inline constexpr int panel_resident = 2;

// The reduction to tridiagonal or bidiagonal form: tridiagonal.cpp and tridiagonal_cpu.cpp.

/// The threads of a team, a multiple of 16, and the resident teams.
inline constexpr int band_threads = 128, band_resident = 2;
/// The columns that one team updates, at most `band_threads`. Few columns give many teams, which shortens a step that
/// is bound by latency.
inline constexpr int band_columns = 4;
/// The rows that a team loads into registers before it uses any, to overlap their latencies. It must be a multiple of
/// `band_threads`.
inline constexpr int band_rows_in_flight = 1024;
/// The fewest matrix entries that are worth giving to one more CPU thread.
inline constexpr int band_cpu_min_entries = 4096;

// Bisection: bisection.cpp.

/// The GPU threads of a team: its Kokkos threads times their vector lanes. It must be a multiple of the warp size.
inline constexpr int bisect_threads = 128;
/// The warps that keep a multiprocessor busy. With more eigenvalues than that, several share a warp.
inline constexpr int bisect_warps_per_multiprocessor = 4;

// Eigenvectors: divide_and_conquer.cpp.

/// The doubles of working memory per eigenvalue. The kernels' data structures fix this.
inline constexpr int merge_vectors = 14;
/// The GPU threads of a team, a multiple of the warp size. Each warp takes one eigenvalue.
inline constexpr int merge_threads = 128;
/// Blocks of at least this order are multiplied by the tuned product, one launch each. Smaller ones share a plain
/// kernel.
inline constexpr int merge_min_product_width = 256;

}  // namespace tributary::kernels::tuning
