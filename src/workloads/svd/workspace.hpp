#pragma once

#include <tributary/linalg/fused_gram.hpp>
#include <tributary/workloads/svd/solver.hpp>

namespace tributary::svd {

template <class Real>
struct MatrixTask;

/// How a rank's rows are divided. They are split into blocks, and a block is processed in smaller pieces where memory
/// or accuracy requires it.
struct RowBlocking {
  RowBlocking(const Problem& problem, int ranks, std::size_t element_bytes);

  Index block_rows;
  Index copy_rows;          ///< the most rows in a piece that must be copied, to scale or centre it
  Index leaf_rows, fan_in;  ///< the most rows in a leaf of the TSQR tree, and the most children of a node
};

/// The dense library and the buffers of one stream. The matrices assigned to that stream use them in turn.
template <class Real>
struct StreamWorkspace {
  using Matrix = linalg::Matrix<Real>;

  StreamWorkspace(const Stream& own_stream, comm::Communicator& communicator, const Problem& global_problem,
                  Index streams);
  static linalg::Capacity capacity(const Problem& problem, int ranks, Index streams);

  /// Those of `dense`, and a line for `fused_gram` if that has run.
  std::vector<std::string> routines_run() const;

  /// Cuts each of this rank's blocks into nearly equal pieces of at most `max_rows` rows, and calls
  /// `call(first, count)` for each piece.
  template <class Call>
  void for_each_piece(Index max_rows, Call call) const {
    comm::in_pieces(own_rows, blocking.block_rows, [&](Index top, Index rows) {
      constexpr Index aligned = 16;
      const Index pieces = (rows + max_rows - 1) / max_rows,
                  piece_rows = (rows + pieces * aligned - 1) / (pieces * aligned) * aligned;
      comm::in_pieces(rows, std::min(piece_rows, max_rows),
                      [&](Index first, Index count) { call(top + first, count); });
    });
  }

  /// Both return rows of the task's scaled and centred matrix. `copied_rows` always copies them into `row_buffer`,
  /// which holds `blocking.copy_rows` rows. `scaled_rows` returns the original rows if they need no change.
  Matrix copied_rows(const MatrixTask<Real>& task, Index first, Index count) const;
  linalg::Matrix<const Real> scaled_rows(const MatrixTask<Real>& task, Index first, Index count) const;

  Matrix as_square(const Buffer<Real>& buffer) const {
    return linalg::packed(buffer.data(), problem.cols, problem.cols);
  }
  Matrix buffered_rows(Index rows) const { return linalg::packed(row_buffer.data(), rows, problem.cols); }

  Stream stream;
  comm::Communicator& comm;
  Problem problem;
  Index own_rows;
  RowBlocking blocking;
  std::unique_ptr<linalg::Dense<Real>> dense;
  std::unique_ptr<linalg::FusedGram<Real>> fused_gram;  ///< may be null
  bool used_fused_gram = false;

  Buffer<Real> row_buffer;                  ///< holds a copy of one piece
  Buffer<Real> r, temporary, compensation;  ///< each is cols x cols
  Buffer<Real> probe, probe_product;        ///< a random vector followed by a 1, and a piece's product with it
};

/// The input and the device buffers of one matrix's factorisation.
template <class Real>
struct MatrixTask {
  explicit MatrixTask(const Problem& problem, Index own_rows);

  // The parts of `report`. That buffer holds all that the host needs to accept or reject a method's result, so that one
  // copy fetches it. The three uses of its third part never occur together.
  Real* values() const { return report.data(); }
  Real* first_diagonal() const { return report.data() + cols; }  ///< the diagonal of A^T A
  Real* last_diagonal() const { return report.data() + 2 * cols; }
  Real* probe_residual() const { return last_diagonal(); }  ///< (A^T A) x - A^T (A x), in `gram`
  Real* errors() const { return last_diagonal(); }          ///< of each value, if `uses_jacobi`
  Real* magnitude() const { return report.data() + 3 * cols; }

  bool needs_copy() const { return exponent != 0 || means.high != nullptr; }
  /// Queues a copy of the scaled and centred rows that start at row `first`.
  void copy_rows(const Stream& stream, Index first, linalg::Matrix<Real> to) const {
    copy_centred(stream, a, means, first, to, exponent);
  }

  Index cols;
  linalg::Matrix<const Real> a;
  Means means;
  int exponent = 0;          ///< the methods work on 2^exponent * (a minus its means)
  bool uses_jacobi = false;  ///< whether `tsqr` ends with the Jacobi SVD of R
  bool is_one_pass = false;  ///< whether `cholqr` takes R from the first Gram matrix alone
  bool is_fused = false;     ///< whether the Gram product also gave `fused_probe_result`
  Buffer<Real> gram, probe_result, report, u, vt;
  Buffer<Real> probe_product;       ///< A x, if it is computed in the same pass as the Gram matrix; otherwise empty
  Buffer<Real> fused_probe_result;  ///< this rank's term of A^T (A x)
  Buffer<int> failed;
};

}  // namespace tributary::svd
