tributary_sources(HOST batches.cpp case.cpp check.cpp dump.cpp exchange.cpp findings.cpp layer_reference.cpp ledger.cpp
                       model.cpp options.cpp trainer.cpp
                  KOKKOS inspect.cpp layers.cpp shard.cpp)
tributary_sources(HOST ../../io/categories.cpp)
tributary_sources(KOKKOS ../../kernels/bags.cpp ../../kernels/bags_cpu.cpp ../../kernels/bags_pool_gpu.cpp
                         ../../kernels/bags_sort_gpu.cpp ../../kernels/bags_update_gpu.cpp ../../kernels/network.cpp)
