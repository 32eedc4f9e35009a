#pragma once

#include <tributary/kernels/descent.hpp>

/// What lies between the matrix products of a network of linear layers. A matrix has a row for each sample.
namespace tributary::kernels {

/// Queues y = max(y + bias, 0), in one pass.
template <class Real>
void add_bias_and_rectify(const Stream& stream, Rows<Real> y, ConstVector<Real> bias);

/// The backward pass of that: queues the clearing of `gradient` wherever `y` is not positive. The result also goes to
/// `transpose`, for the product that gives the weights' gradient. Its plain version is also the one for CPUs.
template <class Real>
void mask_gradient(const Stream& stream, ConstRows<Real> y, Rows<Real> gradient, Rows<Real> transpose,
                   Version version = tuned);

/// The samples whose losses make one part of the sum.
inline constexpr int loss_part = 128;

/// Queues the addition of `bias`, one number, to the `logits`; the parts of the sum of their logistic losses, for
/// `labels` of 0 and 1; and `scale` times the gradient of that sum.
template <class Real>
void logistic_loss(const Stream& stream, Vector<Real> logits, ConstVector<Real> bias, ConstVector<Real> labels,
                   double scale, Vector<double> parts, Vector<Real> gradient);

/// Queues one step of the optimiser. Adagrad has one of its squares for each of the `values`.
template <class Real>
void descend_along(const Stream& stream, ConstVector<Real> gradient, const Descent<Real>& descent, Vector<Real> values);

}  // namespace tributary::kernels
