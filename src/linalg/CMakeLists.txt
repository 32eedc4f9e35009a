tributary_sources(HOST checked.cpp dense.cpp lapack_dense.cpp small.cpp
                  KOKKOS elementwise.cpp kokkos_kernels.cpp portable.cpp sparse.cpp)
if(TRIBUTARY_HAS_VENDOR AND TRIBUTARY_BACKEND STREQUAL "host")
  tributary_sources(KOKKOS host/vendor.cpp)
elseif(TRIBUTARY_HAS_VENDOR)
  tributary_sources(KOKKOS cuda/gram.cpp cuda/gram_narrow.cpp cuda/gram_wide.cpp cuda/tridiagonal.cpp cuda/vendor.cpp)
endif()
