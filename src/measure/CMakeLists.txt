tributary_sources(HOST limits.cpp timing.cpp KOKKOS probes.cpp)
