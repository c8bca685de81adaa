# Finds cuSOLVER and cuBLAS as the target cuSOLVER::cuSOLVER. cuSOLVER_ROOT may name a folder with
# include/ and lib/, such as one of a Python environment, where a library has no unversioned name.

math(EXPR cusolver_major "${CUDAToolkit_VERSION_MAJOR} - 1")
find_path(cuSOLVER_INCLUDE_DIR cusolverDn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(cuSOLVER_LIBRARY NAMES cusolver libcusolver.so.${cusolver_major}
             HINTS "${CUDAToolkit_LIBRARY_DIR}")
find_library(cuSOLVER_BLAS_LIBRARY NAMES cublas libcublas.so.${CUDAToolkit_VERSION_MAJOR}
             HINTS "${CUDAToolkit_LIBRARY_DIR}")

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(cuSOLVER
  REQUIRED_VARS cuSOLVER_LIBRARY cuSOLVER_BLAS_LIBRARY cuSOLVER_INCLUDE_DIR)

if(cuSOLVER_FOUND AND NOT TARGET cuSOLVER::cuSOLVER)
  add_library(cuSOLVER::cuSOLVER SHARED IMPORTED)
  set_target_properties(cuSOLVER::cuSOLVER PROPERTIES
    IMPORTED_LOCATION "${cuSOLVER_LIBRARY}"
    INTERFACE_LINK_LIBRARIES "${cuSOLVER_BLAS_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${cuSOLVER_INCLUDE_DIR}")
endif()
