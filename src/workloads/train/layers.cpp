#include <tributary/workloads/train/layers.hpp>

#include <tributary/kernels/network.hpp>

namespace tributary::train {

// To a Dense, whose matrices lie by columns, each of these matrices is its transpose.
using linalg::Op;
using linalg::packed;

template <class Real>
Layers<Real>::Layers(const Stream& stream, const Model& model, const Split& split)
    : parameters("tributary::train::layers", model.parameters()),
      squares("tributary::train::layer_squares", model.is_adagrad ? model.parameters() : 0),
      own_gradient("tributary::train::own_gradient", model.parameters()),
      gradient(split.ranks == 1 ? own_gradient : Buffer<Real>("tributary::train::gradient", model.parameters())),
      model_(model),
      samples_(split.samples.count),
      loss_parts_((samples_ + kernels::loss_part - 1) / kernels::loss_part),
      start_("tributary::train::start", model.parameters()),
      ones_("tributary::train::ones", samples_),
      losses_("tributary::train::losses", model.steps * loss_parts_) {
  // A collective moves a whole block of the first two.
  signals.emplace_back("tributary::train::inputs", split.block * model.inputs());
  slopes.emplace_back("tributary::train::input_slopes", split.block * model.inputs());
  for (const Layer& layer : model.layers) {
    signals.emplace_back("tributary::train::signals", samples_ * layer.outputs);
    slopes.emplace_back("tributary::train::slopes", samples_ * layer.outputs);
    turned_slopes_.push_back(&layer == &model.layers.back()
                                 ? slopes.back()
                                 : Buffer<Real>("tributary::train::turned_slopes", samples_ * layer.outputs));
  }
  for (auto& labels : labels_) labels = {"tributary::train::labels", samples_};
  const auto start = model.start_layers();
  upload(stream, start_.data(), std::vector<Real>(start.begin(), start.end()));
  upload(stream, ones_.data(), std::vector<Real>(samples_, 1));
  stream.zero(own_gradient.data(), own_gradient.size());
}

template <class Real>
double Layers<Real>::bytes(const Model& model, const Split& split) {
  double of_sample = 2.0 * model.inputs() + 3;
  for (const Layer& layer : model.layers) of_sample += 3.0 * layer.outputs;
  const double copies = 3 + (model.is_adagrad ? 1 : 0) + (split.ranks > 1 ? 1 : 0);
  return (split.block * of_sample + copies * model.parameters()) * sizeof(Real) +
         model.steps * (1.0 * split.block / kernels::loss_part + 1) * sizeof(double);
}

template <class Real>
void Layers<Real>::restore(const Stream& stream) const {
  stream.copy("tributary::train::restore", parameters.data(), start_.data(), parameters.size());
  stream.zero(squares.data(), squares.size());
}

template <class Real>
void Layers<Real>::poison(const Stream& stream) const {
  for (const auto* buffers : {&signals, &slopes, &turned_slopes_}) {
    for (const auto& buffer : *buffers) stream.poison(buffer.data(), buffer.size());
  }
  for (const auto& labels : labels_) stream.poison(labels.data(), labels.size());
  stream.poison(losses_.data(), losses_.size());
  for (const Layer& layer : model_.layers) {
    for (const auto* buffer : {&own_gradient, &gradient}) {
      stream.poison(buffer->data() + layer.weights, layer.inputs * layer.outputs);
      stream.poison(buffer->data() + layer.bias, layer.outputs);
    }
  }
}

template <class Real>
void Layers<Real>::fetch_labels(const Stream& stream, Index step, const Real* from_host) const {
  stream.copy("tributary::train::fetch_labels", labels_[step % 2].data(), from_host, samples_);
}

template <class Real>
void Layers<Real>::forward(const Lane<Real>& on, Index step) const {
  constexpr const char* label = "tributary::train::forward";
  if (samples_ == 0) return;
  const device::Operation operation(on.stream, label);
  for (std::size_t k = 0; k < model_.layers.size(); ++k) {
    const Layer& layer = model_.layers[k];
    const auto x = packed(signals[k].data(), layer.inputs, samples_);
    Real *const weights = parameters.data() + layer.weights, *const y = signals[k + 1].data();
    const ConstVector<Real> bias(parameters.data() + layer.bias, layer.outputs);
    if (k + 1 < model_.layers.size()) {
      on.dense->multiply(label, Op::transpose, 1, packed(weights, layer.inputs, layer.outputs), x, 0,
                         packed(y, layer.outputs, samples_));
      kernels::add_bias_and_rectify<Real>(on.stream, Rows<Real>(y, samples_, layer.outputs), bias);
    } else {
      on.dense->multiply_vector(label, Op::transpose, x, weights, 0, y);
      kernels::logistic_loss<Real>(on.stream, Vector<Real>(y, samples_), bias,
                                   ConstVector<Real>(labels_[step % 2].data(), samples_), 1.0 / model_.batch,
                                   Vector<double>(losses_.data() + step * loss_parts_, loss_parts_),
                                   Vector<Real>(slopes.back().data(), samples_));
    }
  }
}

template <class Real>
void Layers<Real>::backward(const Lane<Real>& on) const {
  constexpr const char* label = "tributary::train::backward";
  if (samples_ == 0) return;
  const device::Operation operation(on.stream, label);
  for (Index k = std::ssize(model_.layers) - 1; k >= 0; --k) {
    const Layer& layer = model_.layers[k];
    on.dense->multiply(label, Op::none, 1, packed(parameters.data() + layer.weights, layer.inputs, layer.outputs),
                       packed(slopes[k + 1].data(), layer.outputs, samples_), 0,
                       packed(slopes[k].data(), layer.inputs, samples_));
    if (k == 0) break;
    kernels::mask_gradient<Real>(on.stream, ConstRows<Real>(signals[k].data(), samples_, layer.inputs),
                                 Rows<Real>(slopes[k].data(), samples_, layer.inputs),
                                 Rows<Real>(turned_slopes_[k - 1].data(), layer.inputs, samples_));
  }
}

template <class Real>
void Layers<Real>::weigh(const Lane<Real>& on, Index k) const {
  constexpr const char* label = "tributary::train::weight_gradient";
  const device::Operation operation(on.stream, label);
  const Layer& layer = model_.layers[k];
  Real* const weights = own_gradient.data() + layer.weights;
  if (samples_ == 0) return on.stream.zero(weights, layer.end - layer.weights);
  const auto x = packed(signals[k].data(), layer.inputs, samples_);
  const auto slope = packed(turned_slopes_[k].data(), samples_, layer.outputs);
  on.dense->multiply(label, Op::none, 1, x, slope, 0, packed(weights, layer.inputs, layer.outputs));
  on.dense->multiply_vector(label, Op::transpose, slope, ones_.data(), 0, own_gradient.data() + layer.bias);
}

template <class Real>
void Layers<Real>::update(const Stream& stream) const {
  const kernels::Descent<Real> descent{
      static_cast<Real>(model_.rate), model_.is_adagrad ? Vector<Real>(squares.data(), squares.size()) : Vector<Real>(),
      static_cast<Real>(Model::epsilon)};
  kernels::descend_along<Real>(stream, ConstVector<Real>(gradient.data(), gradient.size()), descent,
                               Vector<Real>(parameters.data(), parameters.size()));
}

template <class Real>
std::vector<double> Layers<Real>::losses(const Stream& stream) const {
  const auto parts = download(stream, losses_.data(), losses_.size());
  std::vector<double> shares(model_.steps);
  for (Index i = 0; i < losses_.size(); ++i) shares[i / loss_parts_] += parts[i] / model_.batch;
  return shares;
}

template class Layers<float>;
template class Layers<double>;

}  // namespace tributary::train
