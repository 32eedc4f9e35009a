#include <tributary/kernels/workspace.hpp>

#include <map>
#include <stdexcept>
#include <string>

#include <tributary/device/graph.hpp>
#include <tributary/kernels/dense/tuning.hpp>
#include <tributary/kernels/factorise/tuning.hpp>

namespace tributary::kernels {
namespace {

/// On a GPU, two waves of the largest tiles, which is enough to split the last wave of any product. On a CPU, one
/// square per thread, whose side is the rows of a packed block, but enough for `multiply_mixed` to widen large blocks.
Index partials_for(int multiprocessors) {
  constexpr Index side = tuning::cpu_block_rows;
  return device::build().runs_on_host ? side * side * std::max(multiprocessors, tuning::cpu_min_partial_squares)
                                      : Index{2} * tuning::max_tile_entries * multiprocessors;
}

Index row_partials_for(int multiprocessors) {
  return Index{tuning::vector_resident} * tuning::vector_threads * multiprocessors;
}

/// The larger of two needs. Eigenvalues need a copy of the matrix and ten vectors. QR needs a panel's reflectors, their
/// products with each other and with the trailing columns, and a few scalars.
double factors_for(Workspace::Capacity capacity) {
  const double n = capacity.order, panel = tuning::panel;
  return std::max((n + 10) * n + (n > 0 ? 2 : 0),
                  capacity.qr_rows > 0 ? panel * (capacity.qr_rows + n + panel + 1) : 0);
}

/// Three more squares, and the vectors of divide and conquer.
double eigenvectors_for(Workspace::Capacity capacity) {
  const double n = capacity.order;
  return capacity.eigenvectors ? (3 * n + tuning::merge_vectors) * n : 0;
}

}  // namespace

/// Defined here and not in the header, because hipcc 5.2 crashes on a std::map in a file that it compiles for the GPU.
struct Workspace::Graphs : std::map<Index, std::unique_ptr<const device::Graph>> {};

Workspace::Workspace(Capacity capacity, int multiprocessors)
    : capacity_(capacity),
      multiprocessors_(multiprocessors > 0 ? multiprocessors : device::properties().multiprocessors),
      partials_("tributary::kernels::partials", std::max(capacity.partials, partials_for(multiprocessors_))),
      row_partials_("tributary::kernels::row_partials", row_partials_for(multiprocessors_)),
      factors_("tributary::kernels::factors", static_cast<Index>(factors_for(capacity))),
      eigenvectors_("tributary::kernels::eigenvectors", static_cast<Index>(eigenvectors_for(capacity))),
      graphs_(std::make_shared<Graphs>()) {}

double Workspace::bytes(Capacity capacity) {
  const int multiprocessors = device::properties().multiprocessors;
  return (std::max(capacity.partials, partials_for(multiprocessors)) + row_partials_for(multiprocessors) +
          factors_for(capacity) + eigenvectors_for(capacity) + 1) *
         sizeof(double);
}

void Workspace::replay(const Stream& stream, const char* label, Index key, const std::function<void()>& steps) const {
  // A profiler should see every kernel, and its fences would break a capture.
  if (device::is_profiled() || !device::Graph::can_capture(stream)) return steps();
  auto& graph = (*graphs_)[key];
  if (!graph) graph = std::make_unique<device::Graph>(std::vector{stream}, steps);
  graph->launch(stream, label);
}

double* Workspace::spectrum_memory(const char* kernel, Index cols) const {
  constexpr Index max_order = 65535;  // the kernels index the matrix with 32 bits
  if (cols <= std::min(capacity_.order, max_order)) return factors_.data();
  throw std::invalid_argument(std::string(kernel) + ": the matrix has " + std::to_string(cols) +
                              " columns, but the workspace has room for " +
                              std::to_string(std::min(capacity_.order, max_order)));
}

double* Workspace::eigenvector_memory(const char* kernel) const {
  if (capacity_.eigenvectors) return eigenvectors_.data();
  throw std::invalid_argument(std::string(kernel) + ": the workspace has no room for eigenvectors");
}

double* Workspace::qr_memory(const char* kernel, Index rows, Index cols) const {
  if (rows <= capacity_.qr_rows) return spectrum_memory(kernel, cols);
  throw std::invalid_argument(std::string(kernel) + ": the matrix has " + std::to_string(rows) +
                              " rows, but the workspace has room for " + std::to_string(capacity_.qr_rows));
}

}  // namespace tributary::kernels
