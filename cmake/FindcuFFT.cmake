# Finds cuFFT as the target cuFFT::cuFFT. cuFFT_ROOT may name a folder with include/ and lib/, such
# as one of a Python environment, where a library has no unversioned name.

math(EXPR cufft_major "${CUDAToolkit_VERSION_MAJOR} - 1")
find_path(cuFFT_INCLUDE_DIR cufftXt.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(cuFFT_LIBRARY NAMES cufft libcufft.so.${cufft_major}
             HINTS "${CUDAToolkit_LIBRARY_DIR}")

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(cuFFT REQUIRED_VARS cuFFT_LIBRARY cuFFT_INCLUDE_DIR)

if(cuFFT_FOUND AND NOT TARGET cuFFT::cuFFT)
  add_library(cuFFT::cuFFT SHARED IMPORTED)
  set_target_properties(cuFFT::cuFFT PROPERTIES
    IMPORTED_LOCATION "${cuFFT_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${cuFFT_INCLUDE_DIR}")
endif()
