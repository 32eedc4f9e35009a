find_package(Python3 3.9 COMPONENTS Interpreter QUIET)
if(NOT Python3_Interpreter_FOUND)
  message(STATUS "tributary-report: left out, since no Python 3.9 or later was found; set Python3_EXECUTABLE")
  return()
endif()
message(STATUS "tributary-report: uses ${Python3_EXECUTABLE}")

# The build tree's launcher runs the sources in place. The installed one finds its own copy from where it lies.
set(package_folder "${CMAKE_CURRENT_SOURCE_DIR}")
configure_file(tributary-report.in "${PROJECT_BINARY_DIR}/tributary-report" @ONLY USE_SOURCE_PERMISSIONS)

set(destination "${CMAKE_INSTALL_DATADIR}/tributary/report")
file(RELATIVE_PATH from_bin "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_DATADIR}/tributary/report")
set(package_folder "$(dirname \"$(readlink -f \"$0\")\")/${from_bin}")
configure_file(tributary-report.in installed/tributary-report @ONLY)

install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/installed/tributary-report" TYPE BIN)
install(FILES main.py DESTINATION "${destination}")
install(DIRECTORY tributary_report DESTINATION "${destination}" PATTERN __pycache__ EXCLUDE)
