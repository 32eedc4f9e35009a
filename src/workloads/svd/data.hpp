#pragma once

#include <tributary/workloads/sparse_rows.hpp>
#include <tributary/workloads/svd/options.hpp>
#include <tributary/workloads/svd/reference.hpp>
#include <tributary/workloads/svd/side.hpp>

/// The matrix on its way in, and the factors on their way out.
namespace tributary::svd {

/// The user's matrix, from a file or generated. Dense, it is kept tall: a wide one as its transpose.
class Data {
 public:
  /// Collective. Opens the file, and writes its shape back to the parameters.
  Data(const Context& context, const Options& options);

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  bool is_wide() const { return rows_ < cols_; }
  const std::optional<io::DataFile>& file() const { return file_; }

  /// Of the tall matrix: this rank's rows, and the distance between its columns.
  Share own() const { return own_; }
  Index stride() const { return stride_; }
  /// What `fill` takes on the device, beside the matrix.
  double filling_bytes(std::size_t element) const;

  /// Collective. Fills this rank's rows of tall matrix number `which`.
  template <class Real>
  void fill(const Stream& stream, linalg::Matrix<Real> a, Index which) const;

  /// Collective. This rank's rows of the user's matrix, if they are to be sparse.
  SparseShare sparse_share() const;

 private:
  SparseRecipe recipe(Index which) const;

  const Context& context_;
  const Options& options_;
  std::optional<io::DataFile> file_;
  Index rows_ = 0, cols_ = 0, stride_ = 0;
  Share own_;
};

/// Waits for a copy of `a`, in `memory` if that is given.
template <class Real>
HostMatrix on_host(const Stream& stream, linalg::Matrix<const Real> a, std::vector<double> memory = {});

/// This rank's part of some singular vectors.
struct HostVectors {
  HostMatrix own;
  Side side;
};

/// Collective. Turns each pair so that the largest entry of the right vector is positive, as scikit-learn does.
void orient(const comm::World& world, HostVectors& left, HostVectors& right);

/// Collective. Writes U, S and Vt to the first three `files`, and `means` to a fourth if there is one.
template <class Real>
void save_factors(const comm::World& world, const std::vector<std::string>& files, const HostVectors& left,
                  const std::vector<double>& values, const HostVectors& right, const std::vector<double>& means);

/// Collective. All of a vector along `side`, from each rank's part.
std::vector<double> joined(const comm::World& world, const Side& side, const std::vector<double>& own);

/// Sets the results of --center. The centred matrix, of `rows` rows, times 2^`exponent` has these values and Frobenius
/// `norm`.
void report_variance(const std::vector<double>& values, double norm, int exponent, Index rows,
                     study::CaseResult& result);

}  // namespace tributary::svd
