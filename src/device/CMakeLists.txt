string(REGEX REPLACE "^(cuda|hip)$" gpu backend ${TRIBUTARY_BACKEND})
tributary_sources(HOST activity.cpp host_machine.cpp worker.cpp
                  KOKKOS buffer.cpp runtime.cpp stream.cpp ${backend}/backend.cpp)
