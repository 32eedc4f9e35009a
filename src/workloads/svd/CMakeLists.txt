tributary_sources(HOST case.cpp cholesky_routes.cpp lane.cpp options.cpp reference.cpp solver.cpp tsqr.cpp
                  KOKKOS kernels.cpp)
