#pragma once

#include <tributary/workloads/train/trainer.hpp>

namespace tributary::train {

/// Collective. Runs the steps again, one at a time, and judges each against the host's reference. The sample that the
/// `trainer` holds must have left the same bits as that run, in every loss, weight and row.
template <class Real>
study::Check check_training(const comm::World& world, const Model& model, const Split& split, Trainer<Real>& trainer);

template <class Real>
Footprint footprint_of_check(const Model& model, const Split& split);

}  // namespace tributary::train
