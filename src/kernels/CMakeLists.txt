tributary_sources(HOST shapes.cpp workspace.cpp
                  KOKKOS logistic_gpu.cpp product_tiled.cpp bisection.cpp elementwise.cpp gram_narrow.cpp layer.cpp logistic.cpp
                         logistic_arrays.cpp logistic_cpu.cpp logistic_long.cpp logistic_plain.cpp logistic_wide.cpp lookup.cpp
                         matrix_vector.cpp product.cpp qr.cpp triangular.cpp tridiagonal.cpp)
