# Leaves an importable package in this folder of the build tree, and installs it into a wheel.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 3 CONFIG REQUIRED HINTS "${nanobind_folder}")

set(package "${CMAKE_CURRENT_BINARY_DIR}/retape")

retape_sources(sources src)
nanobind_add_module(retape_python_module NB_DOMAIN retape NB_SUPPRESS_WARNINGS PROTECT_STACK ${sources})
retape_defaults(retape_python_module)
retape_unity_build(retape_python_module)
retape_list_functions(retape_python_module bind_functions.inc "bind_[a-z0-9_]+" ${sources})
target_include_directories(retape_python_module PRIVATE src)
# The tables stay at nanobind's -Os. These are on the path of every call.
set_property(SOURCE src/arguments.cpp src/function.cpp src/signature.cpp src/tensor_object.cpp
                    src/compile/scopes.cpp src/compile/values.cpp
             PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
set_property(SOURCE src/module.cpp PROPERTY COMPILE_DEFINITIONS RETAPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(retape_python_module PRIVATE retape::onnx)
add_dependencies(retape_python_module retape_cpu)
if(TARGET retape_mpi)
  add_dependencies(retape_python_module retape_mpi)
endif()
set_target_properties(retape_python_module PROPERTIES
  OUTPUT_NAME _C LIBRARY_OUTPUT_DIRECTORY "${package}"
  INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON)

# A RUNPATH would hide the interpreter's RPATH. In a conda environment retape would then load the
# system's older libstdc++ and SLEEF, and a package imported later would fail on those.
foreach(target retape_python_module retape retape_cpu retape_onnx)
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endforeach()

# Links rather than copies, so that an edit takes effect without a build.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/retape"
     retape/*.py retape/py.typed)
foreach(file IN LISTS files)
  cmake_path(GET file PARENT_PATH folder)
  file(MAKE_DIRECTORY "${package}/${folder}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/retape/${file}" "${package}/${file}" SYMBOLIC)
endforeach()

list(TRANSFORM files PREPEND retape/)
add_custom_command(OUTPUT "${package}/_C/__init__.pyi"
  COMMAND "${CMAKE_COMMAND}" -E env "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR}"
          "${Python_EXECUTABLE}" -P "${CMAKE_CURRENT_SOURCE_DIR}/write_stubs.py" "${package}/_C"
  DEPENDS retape_python_module write_stubs.py ${files}
  COMMENT "Writing the type stubs")
add_custom_target(retape_python ALL DEPENDS "${package}/_C/__init__.pyi")

if(SKBUILD)
  # A wheel cannot hold symbolic links, so the library has one name.
  set_property(TARGET retape retape_onnx PROPERTY VERSION)
  set_property(TARGET retape retape_onnx PROPERTY SOVERSION)
  set_target_properties(retape retape_onnx PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS retape_python_module retape retape_cpu retape_onnx
          LIBRARY DESTINATION retape COMPONENT python)
  foreach(plugin retape_cuda retape_cuda_kernels retape_cuda_fft retape_cuda_solver retape_mpi)
    if(TARGET ${plugin})
      # CMake leaves folders inside the project out of the search path, and NVIDIA's libraries may
      # well be in a virtual environment there.
      foreach(library IN ITEMS ${CUDA_cudart_LIBRARY} ${cuDNN_LIBRARY} ${cuFFT_LIBRARY}
                               ${cuSOLVER_LIBRARY})
        cmake_path(GET library PARENT_PATH folder)
        set_property(TARGET ${plugin} APPEND PROPERTY INSTALL_RPATH "${folder}")
      endforeach()
      install(TARGETS ${plugin} LIBRARY DESTINATION retape COMPONENT python)
    endif()
  endforeach()
  install(DIRECTORY "${package}/_C" DESTINATION retape COMPONENT python)
endif()
