tributary_sources(HOST checked.cpp dense.cpp lapack_dense.cpp probe.cpp probe_products.cpp products.cpp small.cpp
                       widened_products.cpp
                  KOKKOS elementwise.cpp epilogue.cpp portable.cpp portable_products.cpp sparse.cpp)
if(TRIBUTARY_HAS_KOKKOS_KERNELS)
  tributary_sources(KOKKOS kokkos_kernels.cpp)
endif()
if(TRIBUTARY_BACKEND STREQUAL "host")
  tributary_sources(KOKKOS host/fused_gram.cpp)
else()
  tributary_sources(HOST gpu/no_fused_gram.cpp)
endif()
if(TRIBUTARY_HAS_VENDOR AND TRIBUTARY_BACKEND STREQUAL "host")
  tributary_sources(KOKKOS host/vendor.cpp)
elseif(TRIBUTARY_HAS_VENDOR)
  tributary_sources(HOST gpu/algorithm_choice.cpp gpu/products.cpp
                    KOKKOS gpu/eigensolver.cpp gpu/gram.cpp gpu/vendor.cpp
                           ${TRIBUTARY_BACKEND}/library.cpp ${TRIBUTARY_BACKEND}/matmul.cpp)
  target_compile_definitions(tributary_host PRIVATE TRIBUTARY_HAS_GPU_LIBRARIES)
  if(TRIBUTARY_BACKEND STREQUAL "cuda")
    tributary_sources(KOKKOS cuda/bidiagonal_tiles.cpp cuda/gram_medium.cpp cuda/gram_narrow.cpp cuda/gram_wide.cpp
                             cuda/substitution.cpp cuda/tile_layout.cpp cuda/tridiagonal.cpp
                             cuda/tridiagonal_cluster.cpp cuda/tridiagonal_tiles.cpp)
  endif()
endif()
