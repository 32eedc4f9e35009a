# A new workload is a folder, and its name in this line.
set(workloads logreg svd embed pipeline allreduce collective links train)

foreach(workload IN LISTS workloads)
  add_subdirectory(${workload})
  string(APPEND registrations "TRIBUTARY_WORKLOAD(${workload})\n")
endforeach()
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/include/workloads.inc" CONTENT "${registrations}")
tributary_sources(HOST sparse_rows.cpp file_options.cpp workload.cpp)
