cmake_minimum_required(VERSION 3.22)
project(retape VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Eager tensors with reverse-mode autograd, for small neural nets")

option(RETAPE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(RETAPE_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(RETAPE_BUILD_CUDA "Build the CUDA plugin if the toolkit and cuDNN are found" ON)
option(RETAPE_BUILD_MPI "Build the MPI plugin if MPI is found, and with CUDA and NCCL that one" ON)
option(RETAPE_BUILD_ONNX "Define retape::onnx if protozero is found" ON)
option(RETAPE_BUILD_BENCH "Build the benchmarks" OFF)
option(RETAPE_BUILD_PYTHON "Build the Python package" OFF)
option(RETAPE_INSTALL_HEADERS "Install the headers and the package files too" ${PROJECT_IS_TOP_LEVEL})
option(RETAPE_STATIC "Build one static library, which holds the CPU backend and loads no plugin" OFF)
option(RETAPE_UNITY_BUILD "Compile the files of each folder as one, which is much quicker" ON)
option(RETAPE_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(GNUInstallDirs)
include(RetapeListFunctions)
include(RetapeTargets)

if(NOT TARGET fmt::fmt)
  find_package(fmt 8 REQUIRED)
elseif(TARGET fmt)
  # The enclosing project builds its own, which will be linked into shared libraries.
  set_target_properties(fmt PROPERTIES POSITION_INDEPENDENT_CODE ON)
endif()
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(ZLIB REQUIRED)
find_package(LibZip REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)

if(RETAPE_STATIC)
  add_library(retape STATIC)
  set_property(SOURCE core/src/backend.cpp core/src/plugin.cpp diagnostics/src/call_stack.cpp
               PROPERTY COMPILE_DEFINITIONS RETAPE_STATIC)
else()
  add_library(retape SHARED)
  retape_limit_exports(retape)
endif()
retape_library_defaults(retape)
set_target_properties(retape PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_compile_features(retape PUBLIC cxx_std_20)
target_include_directories(retape INTERFACE "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(retape PUBLIC fmt::fmt PRIVATE OpenMP::OpenMP_CXX ZLIB::ZLIB ${CMAKE_DL_LIBS})

retape_wrap_new(retape)

# What a backend may include: core and the kernel contract.
add_library(retape_contract INTERFACE)
add_library(retape::contract ALIAS retape_contract)
set_target_properties(retape_contract PROPERTIES EXPORT_NAME contract)
target_include_directories(retape_contract INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include;${PROJECT_SOURCE_DIR}/ops/contract>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(retape_contract INTERFACE fmt::fmt)

# The drawing code that the metrics log shares with an example and the benchmarks. It is not installed.
add_library(retape_svg INTERFACE)
target_include_directories(retape_svg INTERFACE train/svg)

# The image libraries are opened at first use, so the build needs only their headers.
add_library(retape_image_headers INTERFACE)
target_include_directories(retape_image_headers SYSTEM INTERFACE ${JPEG_INCLUDE_DIRS} ${PNG_INCLUDE_DIRS})

# Each layer sees the public headers of those that it uses, directly or through them, and no others.
retape_add_layer(core LINKS OpenMP::OpenMP_CXX)
retape_add_layer(autograd USES core)
retape_add_layer(ops USES autograd LINKS retape_contract
  UNITS shape+indexing products+reduction+creation linalg+order+random+fourier
        convolution+attention+normalization+pooling+spatial+recurrent
        loss+contraction+distances+statistics
  FOR_SIZE attention contraction convolution distances fourier linalg loss normalization order
           pooling random recurrent spatial statistics)
retape_add_layer(io USES ops
  LINKS ZLIB::ZLIB LibZip::headers nlohmann_json::nlohmann_json retape_image_headers
  UNITS src+zip+image pytorch+numpy structure+safetensors
  FOR_SIZE src image numpy pytorch safetensors structure zip)
retape_add_layer(distributions USES ops FOR_SIZE .)
retape_add_layer(nn USES io UNITS src+layers FOR_SIZE .)
retape_add_layer(transforms USES nn UNITS src+vmap+forward)
retape_add_layer(optim USES io LINKS retape_contract FOR_SIZE schedules)
retape_add_layer(compiler USES nn optim LINKS retape_contract FOR_SIZE recording)
retape_add_layer(distributed USES nn FOR_SIZE .)
retape_add_layer(data USES distributed FOR_SIZE .)
retape_add_layer(train USES distributed LINKS retape_svg FOR_SIZE .)
retape_add_layer(diagnostics USES transforms LINKS nlohmann_json::nlohmann_json
  UNITS src+gradcheck FOR_SIZE .)
target_include_directories(retape INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")

# g++ limits how much inlining may grow a large unit, which would slow the path of a small op.
if(RETAPE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  foreach(layer core autograd ops transforms)
    target_compile_options(retape_${layer} PRIVATE --param=inline-unit-growth=100)
  endforeach()
endif()

# It gives a macro of the contract another meaning.
set_property(SOURCE ops/src/kernel_tables.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
retape_sources(op_sources ops/src)
retape_list_functions(retape_ops register_functions.inc "register_[a-z0-9_]+_ops" ${op_sources})
target_include_directories(retape_ops_small PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/retape_ops_listed")
add_dependencies(retape_ops_small retape_ops)

find_package(Libbacktrace)
if(Libbacktrace_FOUND)
  set_property(SOURCE diagnostics/src/call_stack.cpp
               APPEND PROPERTY COMPILE_DEFINITIONS RETAPE_HAS_LIBBACKTRACE)
  # After all other folders, since GCC's holds headers that another compiler must not find first.
  set_property(SOURCE diagnostics/src/call_stack.cpp
               PROPERTY COMPILE_OPTIONS "-idirafter${Libbacktrace_INCLUDE_DIR}")
  target_link_libraries(retape PRIVATE Libbacktrace::Libbacktrace)
endif()

add_subdirectory(backends/cpu)
if(RETAPE_BUILD_CUDA AND NOT RETAPE_STATIC)
  find_package(CUDAToolkit 12.8 QUIET)
  find_package(CUDALibraries QUIET)
  find_package(cuDNN QUIET)
  if(CUDAToolkit_FOUND AND CUDALibraries_FOUND AND cuDNN_FOUND)
    add_subdirectory(backends/cuda)
  else()
    message(STATUS "The CUDA plugin is left out: it needs CUDA 12.8 or later, cuBLAS, NVRTC and cuDNN 9")
  endif()
endif()
if(RETAPE_BUILD_MPI AND NOT RETAPE_STATIC)
  find_package(MPI 3 QUIET COMPONENTS CXX)
  if(MPI_CXX_FOUND)
    add_subdirectory(backends/mpi)
  else()
    message(STATUS "The MPI plugin is left out: it needs Open MPI")
  endif()
endif()
if(TARGET retape_mpi AND TARGET retape_cuda)
  find_package(NCCL QUIET)
  if(NCCL_FOUND)
    add_subdirectory(backends/nccl)
  else()
    message(STATUS "The NCCL plugin is left out: it needs NCCL 2.10 or later")
  endif()
endif()

# What programs link. They load the CPU plugin at run time, which no link line says.
add_library(retape_with_plugins INTERFACE)
add_library(retape::retape ALIAS retape_with_plugins)
target_link_libraries(retape_with_plugins INTERFACE retape)
add_dependencies(retape_with_plugins retape_cpu)

if(RETAPE_BUILD_PYTHON OR RETAPE_BUILD_TESTS)
  find_package(Protozero REQUIRED)
elseif(RETAPE_BUILD_ONNX)
  find_package(Protozero)
endif()
if(Protozero_FOUND)
  add_subdirectory(onnx)
endif()

include(RetapeInstall)
if(PROJECT_IS_TOP_LEVEL AND NOT RETAPE_STATIC)
  include(RetapeDeb)
endif()

if(RETAPE_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(RETAPE_BUILD_EXAMPLES OR RETAPE_BUILD_BENCH)
  add_subdirectory(examples/command_line)
endif()
if(RETAPE_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(RETAPE_BUILD_BENCH)
  add_subdirectory(bench)
endif()
if(RETAPE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
