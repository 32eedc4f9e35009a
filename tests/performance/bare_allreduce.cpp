// The yardstick for `allreduce --comm mpi` on a CPU: MPI_Allreduce of floats in a bare loop, under the same timing
// rule. Usage: mpirun -np N bare_allreduce BYTES
#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  constexpr int operations = 20;
  const int count = static_cast<int>((argc > 1 ? std::atol(argv[1]) : 32L << 20) / sizeof(float));
  std::vector<float> in(count, 1), out(count);
  std::vector<double> samples(6);
  for (double& seconds : samples) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (int i = 0; i < operations; ++i)
      MPI_Allreduce(in.data(), out.data(), count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    seconds = (MPI_Wtime() - start) / operations;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  }
  std::sort(samples.begin() + 1, samples.end());  // the first is the warm-up
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) std::printf("%.6g\n", samples[3]);
  MPI_Finalize();
}
