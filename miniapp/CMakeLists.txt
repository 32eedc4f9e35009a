# The commit can change without a new configure, so it is looked up at every build.
add_custom_target(tributary_build_facts
  COMMAND ${CMAKE_COMMAND} "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/build_facts.hpp"
          "-DVERSION=${PROJECT_VERSION}" "-DBUILD_TYPE=$<CONFIG>"
          "-DCOMPILER=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
          -P "${PROJECT_SOURCE_DIR}/cmake/BuildFacts.cmake"
  BYPRODUCTS build_facts.hpp VERBATIM)

add_library(tributary_application STATIC application.cpp claims.cpp console.cpp outputs.cpp provenance.cpp runner.cpp
                                         same_inputs.cpp trial.cpp)
add_dependencies(tributary_application tributary_build_facts)
target_include_directories(tributary_application PRIVATE "${CMAKE_CURRENT_BINARY_DIR}" INTERFACE .)
target_compile_options(tributary_application PRIVATE ${TRIBUTARY_HOST_OPTIONS})
target_link_libraries(tributary_application PUBLIC tributary_settings PRIVATE tributary_linked)

add_executable(tributary_program main.cpp)
target_link_libraries(tributary_program PRIVATE tributary_application)
set_target_properties(tributary_program PROPERTIES
  OUTPUT_NAME tributary RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}" INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS tributary_program)

if(TRIBUTARY_BUILD_REPORT)
  add_subdirectory(report)
endif()
