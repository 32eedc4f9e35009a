#pragma once

#include <tributary/comm/communicator.hpp>
#include <tributary/linalg/dense.hpp>

namespace tributary::svd {

/// Subtracts each feature's mean from a copy of a dense matrix whose rows are split over ranks. The features are its
/// columns or, if it is the transpose of the user's, its rows. Sums start from the first sample and means have two
/// terms, so a large mean costs no accuracy.
template <class Real>
class Centring {
 public:
  /// For this rank's part `a`, which it does not read yet.
  Centring(linalg::Matrix<const Real> a, bool is_transposed, Index samples);
  static double bytes(Index own_rows, Index cols, bool is_transposed);

  /// Collective. Queues the centring, which reads the matrix twice. `comm` needs room for 16 bytes a column.
  void run(const Stream& stream, comm::Communicator& comm) const;
  void poison(const Stream& stream) const;

  linalg::Matrix<const Real> centred() const { return {copy_.data(), a_.rows, a_.cols, a_.stride}; }

  /// These wait for the stream. The means of the features that this rank has;
  std::vector<double> means(const Stream& stream) const;
  /// and the sum of the squares of the centred matrix, which is collective.
  double squares(const Stream& stream, const comm::World& world) const;

 private:
  linalg::Matrix<const Real> a_;
  bool is_transposed_;
  Index samples_, features_;
  Buffer<Real> copy_, first_;
  Buffer<double> partials_, sums_, means_;  // each in pairs: a sum and that of squares; a mean's two terms
};

}  // namespace tributary::svd
