// The yardstick for `collective --comm mpi` on a CPU: MPI's own call on floats in a bare loop, under the same timing
// rule. Prints the median seconds of one. Usage: mpirun -np N bare_collective PATTERN BYTES OPERATIONS SAMPLES
#include <mpi.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <vector>

namespace {

/// On huge pages, as Tributary's buffers are.
float* ones(std::size_t count) {
  constexpr std::size_t page = 2 << 20;
  const std::size_t bytes = (count * sizeof(float) / page + 1) * page;
  auto* const data = static_cast<float*>(std::aligned_alloc(page, bytes));
  if (bytes > page) madvise(data, bytes, MADV_HUGEPAGE);
  std::fill_n(data, count, 1.0F);
  return data;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return std::fputs("usage: bare_collective PATTERN BYTES OPERATIONS SAMPLES\n", stderr), 2;
  MPI_Init(&argc, &argv);
  MPI_Comm all = MPI_COMM_WORLD;
  int rank = 0, ranks = 1;
  MPI_Comm_rank(all, &rank);
  MPI_Comm_size(all, &ranks);
  const int count = static_cast<int>(std::atol(argv[2]) / sizeof(float)), part = count / ranks / 4 * 4;
  const int operations = std::atoi(argv[3]);
  float *in = ones(count), *out = ones(count);
  std::vector<int> sent(ranks), received(ranks), sent_at(ranks), received_at(ranks);
  for (int steps = 1; steps < ranks; ++steps) {
    sent[(rank + steps) % ranks] = received[(rank - steps + ranks) % ranks] = 2L * part * steps / (ranks - 1) / 4 * 4;
  }
  std::exclusive_scan(sent.begin(), sent.end(), sent_at.begin(), 0);
  std::exclusive_scan(received.begin(), received.end(), received_at.begin(), 0);
  const std::map<std::string, std::function<void()>> calls{
      {"allreduce", [&] { MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, all); }},
      {"allgather", [&] { MPI_Allgather(in, part, MPI_FLOAT, out, part, MPI_FLOAT, all); }},
      {"reducescatter", [&] { MPI_Reduce_scatter_block(in, out, part, MPI_FLOAT, MPI_SUM, all); }},
      {"alltoall", [&] { MPI_Alltoall(in, part, MPI_FLOAT, out, part, MPI_FLOAT, all); }},
      {"alltoallv",
       [&] {
         MPI_Alltoallv(in, sent.data(), sent_at.data(), MPI_FLOAT, out, received.data(), received_at.data(), MPI_FLOAT,
                       all);
       }},
      // Tributary's is in place to match.
      {"broadcast", [&] { MPI_Bcast(in, count, MPI_FLOAT, 0, all); }},
      {"reduce", [&] { MPI_Reduce(in, out, count, MPI_FLOAT, MPI_SUM, 0, all); }},
      {"gather", [&] { MPI_Gather(in, part, MPI_FLOAT, out, part, MPI_FLOAT, 0, all); }},
      {"scatter", [&] { MPI_Scatter(in, part, MPI_FLOAT, out, part, MPI_FLOAT, 0, all); }},
      {"sendrecv", [&] {
         MPI_Sendrecv(in, count, MPI_FLOAT, (rank + 1) % ranks, 0, out, count, MPI_FLOAT, (rank + ranks - 1) % ranks, 0,
                      all, MPI_STATUS_IGNORE);
       }}};
  const auto& call = calls.at(argv[1]);
  std::vector<double> samples(1 + std::atoi(argv[4]));
  for (double& seconds : samples) {
    MPI_Barrier(all);
    const double start = MPI_Wtime();
    for (int i = 0; i < operations; ++i) call();
    seconds = (MPI_Wtime() - start) / operations;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, all);
  }
  std::sort(samples.begin() + 1, samples.end());  // the first is the warm-up
  if (rank == 0) std::printf("%.6g\n", samples[(samples.size() + 1) / 2]);
  MPI_Finalize();
  std::free(in), std::free(out);
}
