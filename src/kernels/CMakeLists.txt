tributary_sources(HOST shapes.cpp sparse_csr.cpp workspace.cpp
                  KOKKOS logistic_gpu.cpp product_tiled.cpp bisection.cpp elementwise.cpp gram_narrow.cpp layer.cpp logistic.cpp
                         logistic_arrays.cpp logistic_cpu.cpp logistic_long.cpp logistic_plain.cpp logistic_wide.cpp lookup.cpp
                         matrix_vector.cpp product.cpp product_thin.cpp qr.cpp sparse.cpp sparse_cpu.cpp sparse_gpu.cpp sparse_plain.cpp
                         triangular.cpp tridiagonal.cpp)
tributary_sources(KOKKOS bags.cpp bags_cpu.cpp bags_pool_gpu.cpp bags_sort_gpu.cpp bags_update_gpu.cpp lookup_link.cpp
                         matrix_vector_cpu.cpp network.cpp product_cpu.cpp tridiagonal_cpu.cpp)
