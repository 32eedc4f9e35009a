# Gives Kokkos and Kokkos Kernels, once found, one target in either generation. The installed package uses it too.
if(NOT TARGET Tributary::kokkos)
  add_library(Tributary::kokkos INTERFACE IMPORTED)
  if(Kokkos_VERSION VERSION_LESS 4 AND TRIBUTARY_HAS_KOKKOS_KERNELS)
    target_include_directories(Tributary::kokkos INTERFACE ${KokkosKernels_INCLUDE_DIRS})
    target_link_libraries(Tributary::kokkos INTERFACE ${KokkosKernels_LIBRARIES})
  elseif(Kokkos_VERSION VERSION_LESS 4 AND Kokkos_INCLUDE_DIRS)
    # Trilinos' Kokkos 3. Debian's Kokkos::kokkos names a folder that does not exist.
    target_include_directories(Tributary::kokkos INTERFACE ${Kokkos_INCLUDE_DIRS})
    target_link_libraries(Tributary::kokkos INTERFACE ${Kokkos_LIBRARIES})
  else()
    # Trilinos gives the second name.
    target_link_libraries(Tributary::kokkos INTERFACE $<TARGET_NAME_IF_EXISTS:Kokkos::kokkoskernels>
                          $<TARGET_NAME_IF_EXISTS:KokkosKernels::all_libs> Kokkos::kokkos)
  endif()
endif()
