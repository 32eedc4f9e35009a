tributary_sources(HOST case.cpp comparison.cpp hiding.cpp options.cpp KOKKOS overlap_compute.cpp pattern.cpp)
