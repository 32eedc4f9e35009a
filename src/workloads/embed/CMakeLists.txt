tributary_sources(HOST inputs.cpp options.cpp
                  KOKKOS case.cpp kernels.cpp placement.cpp split_table.cpp whole_table.cpp)
