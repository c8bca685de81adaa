# libbacktrace turns addresses into files and lines. GCC keeps a copy in its own folder.

execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libbacktrace.a
                OUTPUT_VARIABLE compilers_copy OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
cmake_path(GET compilers_copy PARENT_PATH compilers_folder)
find_library(Libbacktrace_LIBRARY backtrace HINTS "${compilers_folder}")
find_path(Libbacktrace_INCLUDE_DIR backtrace.h HINTS "${compilers_folder}/include")

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Libbacktrace
  REQUIRED_VARS Libbacktrace_LIBRARY Libbacktrace_INCLUDE_DIR)

if(Libbacktrace_FOUND AND NOT TARGET Libbacktrace::Libbacktrace)
  add_library(Libbacktrace::Libbacktrace UNKNOWN IMPORTED)
  set_target_properties(Libbacktrace::Libbacktrace PROPERTIES
    IMPORTED_LOCATION "${Libbacktrace_LIBRARY}")
endif()
