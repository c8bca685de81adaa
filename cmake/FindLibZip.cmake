# Defines LibZip::headers, and LibZip_FOLDER and LibZip_SONAME for opening the library at run time.

find_path(LibZip_INCLUDE_DIR zipconf.h)
find_library(LibZip_LIBRARY zip)
mark_as_advanced(LibZip_INCLUDE_DIR LibZip_LIBRARY)

if(LibZip_LIBRARY)
  file(REAL_PATH "${LibZip_LIBRARY}" LibZip_file)
  cmake_path(GET LibZip_file PARENT_PATH LibZip_FOLDER)
  string(REGEX MATCH "libzip\\.so\\.[0-9]+" LibZip_SONAME "${LibZip_file}")
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibZip
  REQUIRED_VARS LibZip_LIBRARY LibZip_INCLUDE_DIR LibZip_SONAME
  REASON_FAILURE_MESSAGE "On Debian and Ubuntu, install libzip-dev.")

if(LibZip_FOUND AND NOT TARGET LibZip::headers)
  add_library(LibZip::headers INTERFACE IMPORTED)
  target_include_directories(LibZip::headers INTERFACE "${LibZip_INCLUDE_DIR}")
  target_compile_definitions(LibZip::headers INTERFACE
    LIBZIP_FOLDER="${LibZip_FOLDER}" LIBZIP_SONAME="${LibZip_SONAME}")
endif()
