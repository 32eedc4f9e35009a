tributary_sources(KOKKOS bisection.cpp divide_and_conquer.cpp eigenvectors.cpp qr.cpp triangular.cpp tridiagonal.cpp
                         tridiagonal_cpu.cpp)
