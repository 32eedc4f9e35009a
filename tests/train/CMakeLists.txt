tributary_tests(KOKKOS kernels_test.cpp)
