tributary_sources(HOST batches.cpp case.cpp check.cpp dump.cpp exchange.cpp findings.cpp layer_reference.cpp ledger.cpp
                       model.cpp options.cpp trainer.cpp
                  KOKKOS inspect.cpp layers.cpp shard.cpp)
