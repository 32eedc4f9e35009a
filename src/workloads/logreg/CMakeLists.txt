tributary_sources(HOST fit.cpp options.cpp reference.cpp
                  KOKKOS case.cpp evaluator.cpp fused.cpp generate.cpp unfused.cpp)
if(TRIBUTARY_BACKEND STREQUAL "host")
  tributary_sources(KOKKOS fused_host.cpp)
else()
  tributary_sources(KOKKOS fused_device.cpp)
endif()
