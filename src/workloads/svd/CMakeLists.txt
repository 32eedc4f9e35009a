tributary_sources(HOST case.cpp cholesky_routes.cpp guard.cpp options.cpp reference.cpp resources.cpp solver.cpp tsqr.cpp
                       ../sparse_rows.cpp
                  KOKKOS generate.cpp)
