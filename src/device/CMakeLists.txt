tributary_sources(HOST activity.cpp host_machine.cpp worker.cpp
                  KOKKOS buffer.cpp runtime.cpp stream.cpp ${TRIBUTARY_BACKEND}/backend.cpp)
