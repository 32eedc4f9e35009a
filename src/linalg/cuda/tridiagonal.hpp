#pragma once

#include <tributary/device/stream.hpp>

/// Tributary's own reduction to tridiagonal form for NVIDIA's GPUs, which needs more than Kokkos offers.
namespace tributary::linalg::cuda {

inline constexpr Index max_resident_order = 2048;

/// Whether this device's registers and shared memory hold a matrix of this order, as `tridiagonalise` needs.
bool fits_on_chip(Index order);

/// The doubles that `tridiagonalise` needs as its `mailbox`.
Index mailbox_size(Index order);

/// Queues a Householder reduction of the full symmetric `matrix` as one kernel. Its largest entries must be small and
/// large enough to square. It leaves room for `sharers` such kernels at once, as far as it can.
void tridiagonalise(const Stream& stream, const double* matrix, Index order, double* diagonal, double* beside,
                    double* mailbox, Index sharers);

}  // namespace tributary::linalg::cuda
