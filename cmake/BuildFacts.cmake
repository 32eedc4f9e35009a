# Run as a script. Rewrites OUTPUT only if a fact has changed.
set(COMMIT "")
if(EXISTS "${SOURCE}/.git")
  execute_process(COMMAND git -C "${SOURCE}" describe --always --dirty --exclude=*
                  OUTPUT_VARIABLE COMMIT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(COMMIT STREQUAL "")
  set(COMMIT "unknown")
endif()
configure_file("${SOURCE}/miniapp/build_facts.hpp.in" "${OUTPUT}" @ONLY)
