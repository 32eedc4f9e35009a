tributary_sources(HOST fit.cpp options.cpp reference.cpp KOKKOS case.cpp evaluator.cpp generate.cpp unfused.cpp)
