tributary_sources(HOST coordinates.cpp degeneracy.cpp fit.cpp lbfgs.cpp options.cpp reference.cpp
                  KOKKOS case.cpp evaluator.cpp generate.cpp unfused.cpp)
