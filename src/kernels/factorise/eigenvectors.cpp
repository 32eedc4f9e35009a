// Transforms the eigenvectors Z of a tridiagonal matrix back, with all reflectors at once.
//
// With the reflectors as the columns of V, from last to first, Q Z = Z - V (ZT V inverse(U))T. U is the upper triangle
// of VT V, with 1 / tau on its diagonal. This takes twice the arithmetic of applying them in panels, but few launches.
#include <tributary/kernels/factorise/eigenvectors.hpp>

#include <tributary/kernels/factorise.hpp>
#include <tributary/kernels/product.hpp>
#include <tributary/kernels/team/for_each_entry.hpp>

namespace tributary::kernels {
namespace {

constexpr const char* eigenvectors_label = "tributary::kernels::eigenvectors";

void transform_back(const Stream& stream, const TridiagonalForm& form, MatrixView<double> z,
                    const EigenvectorMemory& memory, const Workspace& workspace) {
  const Index n = form.order, count = n - 2;  // the last reflector has no tail, and is the identity
  if (count <= 0) return;
  const auto v = columns_at(memory.squares[1], n, count), x = columns_at(memory.squares[2], n, count);
  const auto u = columns_at(form.reflectors, count, count);
  for_each_entry(
      stream, eigenvectors_label, v, KOKKOS_LAMBDA(Index i, Index j) {
        const Index k = count - 1 - j;
        v(i, j) = i <= k || form.tau[k] == 0 ? 0 : i == k + 1 ? 1 : form.reflectors[i + k * n];
      });
  stream.zero(u.data(), count * count);
  add_gram<double>(stream, 1, v, u, workspace);
  for_each(
      stream, eigenvectors_label, count, KOKKOS_LAMBDA(Index j) {
        // This is 1 / tau, and makes the reflector orthogonal even if u has been rounded.
        u(j, j) = u(j, j) == 0 ? 1 : u(j, j) / 2;
      });
  multiply<double>(stream, 1, transposed(z), v, 0, x, workspace);
  solve_right<double>(stream, u, x, workspace);
  multiply<double>(stream, -1, v, transposed(x), 1, z, workspace);
}

}  // namespace

template <class Real>
void eigenvectors(const Stream& stream, const TridiagonalForm& form, Vector<Real> values, MatrixView<Real> v,
                  const EigenvectorMemory& memory, const Workspace& workspace) {
  const device::Operation operation(stream, eigenvectors_label);
  const auto z = columns_at(memory.squares[0], form.order, form.order);
  divide_and_conquer(stream, form, memory, workspace);
  transform_back(stream, form, z, memory, workspace);
  for_each_entry(
      stream, eigenvectors_label, v, KOKKOS_LAMBDA(Index i, Index j) {
        v(i, j) = static_cast<Real>(z(i, j));
        if (i == 0) values(j) = static_cast<Real>(form.diagonal[j]);
      });
}

template void eigenvectors(const Stream&, const TridiagonalForm&, Vector<float>, MatrixView<float>,
                           const EigenvectorMemory&, const Workspace&);
template void eigenvectors(const Stream&, const TridiagonalForm&, Vector<double>, MatrixView<double>,
                           const EigenvectorMemory&, const Workspace&);

}  // namespace tributary::kernels
