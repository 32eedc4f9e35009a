add_library(tributary_test_settings INTERFACE)
target_include_directories(tributary_test_settings INTERFACE .)
target_link_libraries(tributary_test_settings INTERFACE tributary_miniapp_settings Catch2::Catch2)
# The system may have the headers of another version than the one that was found.
target_compile_definitions(tributary_test_settings INTERFACE TRIBUTARY_CATCH_VERSION=${Catch2_VERSION_MAJOR})

add_library(tributary_host_tests OBJECT main.cpp)
target_link_libraries(tributary_host_tests PRIVATE tributary_test_settings)
# These files spend their time in the compiler, not in running.
target_compile_options(tributary_host_tests PRIVATE ${TRIBUTARY_HOST_OPTIONS} -O0)
add_executable(unit_tests $<TARGET_OBJECTS:tributary_host_tests>)
target_link_libraries(unit_tests PRIVATE tributary_test_settings tributary_miniapp)

# tributary_tests(HOST files... KOKKOS files...)
function(tributary_tests)
  cmake_parse_arguments(FILES "" "" "HOST;KOKKOS" ${ARGN})
  target_sources(tributary_host_tests PRIVATE ${FILES_HOST})
  target_sources(unit_tests PRIVATE ${FILES_KOKKOS})
endfunction()
tributary_tests(HOST study/examples_test.cpp)
target_compile_definitions(tributary_host_tests PRIVATE
                           "TRIBUTARY_SHARED_EXAMPLES=\"${CMAKE_CURRENT_SOURCE_DIR}/study/examples.json\"")
tributary_tests(HOST commands/accept_links_test.cpp device/telemetry_test.cpp measure/power_window_test.cpp)
add_subdirectory(io)
add_subdirectory(train)
tributary_tests(HOST comm/comm_test.cpp comm/machine_test.cpp device/stream_test.cpp linalg/dense_test.cpp
                     commands/accept_test.cpp measure/timing_test.cpp study/plan_test.cpp study/results_test.cpp
                     workloads/checks_test.cpp workloads/logreg_check_test.cpp
                     workloads/terms_test.cpp workloads/triplets_test.cpp
                KOKKOS kernels/factorise_test.cpp kernels/passes_test.cpp kernels/product_test.cpp kernels/sparse_test.cpp
                       workloads/kernels.cpp workloads/regular_data_test.cpp)
tributary_tests(HOST linalg/products_test.cpp workloads/pipeline_check_test.cpp workloads/shared_reference_test.cpp)
if(TRIBUTARY_BACKEND STREQUAL "host")
  tributary_tests(HOST linalg/gpu_products_test.cpp ../src/linalg/gpu/algorithm_choice.cpp ../src/linalg/gpu/products.cpp
                  KOKKOS kernels/fused_gram_test.cpp)
endif()
tributary_tests(KOKKOS kernels/mixed_lookup_test.cpp kernels/mixed_product_test.cpp)
target_compile_options(unit_tests PRIVATE $<$<STREQUAL:${TRIBUTARY_BACKEND},host>:-O1>)

add_library(auditor MODULE tools/auditor.cpp)
target_link_libraries(auditor PRIVATE tributary_settings)
add_library(wrong_blas MODULE tools/wrong_blas.cpp)
add_library(varying_blas MODULE tools/varying_blas.cpp)
target_link_libraries(varying_blas PRIVATE ${CMAKE_DL_LIBS})
# One mock stands in for each vendor's management library, under that library's name.
add_library(mock_gpu OBJECT tools/mock_gpu.cpp)
target_link_libraries(mock_gpu PRIVATE tributary_settings)
target_compile_options(mock_gpu PRIVATE ${TRIBUTARY_HOST_OPTIONS} -fPIC)
foreach(name nvidia-ml rocm_smi64 ze_loader)
  add_library(mock_${name} SHARED $<TARGET_OBJECTS:mock_gpu>)
  set_target_properties(mock_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY mocks)
  add_dependencies(unit_tests mock_${name})
endforeach()
target_compile_definitions(tributary_host_tests PRIVATE "TRIBUTARY_MOCKS=\"${CMAKE_CURRENT_BINARY_DIR}/mocks\"")
add_executable(saboteur tools/saboteur.cpp tools/varying_sums.cpp)
target_link_libraries(saboteur PRIVATE tributary_miniapp ${CMAKE_DL_LIBS})
add_executable(bare_collective performance/bare_collective.cpp)
target_link_libraries(bare_collective PRIVATE tributary_miniapp_linked)

add_test(NAME unit COMMAND unit_tests "~[ranks]")
foreach(ranks 1 2 3 4)
  add_test(NAME unit_on_${ranks}_ranks
           COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:unit_tests> "[ranks]")
  set_tests_properties(unit_on_${ranks}_ranks PROPERTIES TIMEOUT 600)
endforeach()
