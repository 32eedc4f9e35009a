tributary_sources(HOST case.cpp options.cpp KOKKOS backdrop.cpp pattern.cpp)
