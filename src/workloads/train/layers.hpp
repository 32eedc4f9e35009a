#pragma once

#include <array>

#include <tributary/workloads/train/model.hpp>

namespace tributary::train {

/// A stream, and the dense operations on it.
template <class Real>
struct Lane {
  Stream stream;
  std::shared_ptr<linalg::Dense<Real>> dense;
};

/// Every rank's copy of the layers, and what passes through them for its own samples.
template <class Real>
class Layers {
 public:
  Layers(const Stream& stream, const Model& model, const Split& split);
  static double bytes(const Model& model, const Split& split);

  void restore(const Stream& stream) const;
  void poison(const Stream& stream) const;

  void fetch_labels(const Stream& stream, Index step, const Real* from_host) const;
  /// From the first of the `signals` to the loss, and its gradient in the logits.
  void forward(const Lane<Real>& on, Index step) const;
  /// From there to the first of the `slopes`.
  void backward(const Lane<Real>& on) const;
  /// The `own_gradient` of one layer, from this rank's samples.
  void weigh(const Lane<Real>& on, Index layer) const;
  /// Along the `gradient`.
  void update(const Stream& stream) const;

  /// This rank's share of each step's loss. It waits for `stream`.
  std::vector<double> losses(const Stream& stream) const;

  /// The input of each layer and then the logits, with a row for each sample; and the loss's gradient in each.
  std::vector<Buffer<Real>> signals, slopes;
  Buffer<Real> parameters, squares;
  Buffer<Real> own_gradient, gradient;  ///< the second is summed over the ranks; on one rank they are the same

 private:
  const Model& model_;
  Index samples_, loss_parts_;
  std::vector<Buffer<Real>> turned_slopes_;  // of each layer's output, with a column for each sample
  std::array<Buffer<Real>, 2> labels_;
  Buffer<Real> start_, ones_;
  Buffer<double> losses_;
};

}  // namespace tributary::train
