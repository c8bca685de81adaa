cmake_minimum_required(VERSION 3.22)
project(retape VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Eager tensors with reverse-mode autograd, for small neural nets")

option(RETAPE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(RETAPE_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(RETAPE_BUILD_CUDA "Build the CUDA plugin if the toolkit and cuDNN are found" ON)
option(RETAPE_BUILD_BENCH "Build the benchmarks" OFF)
option(RETAPE_BUILD_PYTHON "Build the Python package" OFF)
option(RETAPE_INSTALL_HEADERS "Install the headers and the package files too" ${PROJECT_IS_TOP_LEVEL})
option(RETAPE_STATIC "Build one static library, which holds the CPU backend and loads no plugin" OFF)
option(RETAPE_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(GNUInstallDirs)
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

# The layers, lowest first. Each sees the headers of those before it and of no other.
retape_add_layer(core LINKS OpenMP::OpenMP_CXX)
retape_add_layer(autograd)
retape_add_layer(ops)
retape_add_layer(io LINKS ZLIB::ZLIB LibZip::headers nlohmann_json::nlohmann_json)
retape_add_layer(nn)
retape_add_layer(diagnostics)

find_package(Libbacktrace)
if(Libbacktrace_FOUND)
  set_property(SOURCE diagnostics/src/call_stack.cpp
               APPEND PROPERTY COMPILE_DEFINITIONS RETAPE_HAS_LIBBACKTRACE)
  # After all other folders, since GCC's holds headers that another compiler must not find first.
  set_property(SOURCE diagnostics/src/call_stack.cpp
               PROPERTY COMPILE_OPTIONS "-idirafter${Libbacktrace_INCLUDE_DIR}")
  target_link_libraries(retape PRIVATE Libbacktrace::Libbacktrace)
endif()

# What a backend may include: core and the kernel contract.
add_library(retape_contract INTERFACE)
add_library(retape::contract ALIAS retape_contract)
set_target_properties(retape_contract PROPERTIES EXPORT_NAME contract)
target_include_directories(retape_contract INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include;${PROJECT_SOURCE_DIR}/ops/contract>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(retape_contract INTERFACE fmt::fmt)
target_link_libraries(retape_ops PRIVATE retape_contract)
target_link_libraries(retape_nn PRIVATE retape_contract)

add_subdirectory(backends/cpu)
if(RETAPE_BUILD_CUDA AND NOT RETAPE_STATIC)
  find_package(CUDAToolkit 12.8 QUIET)
  find_package(cuDNN QUIET)
  if(CUDAToolkit_FOUND AND cuDNN_FOUND)
    add_subdirectory(backends/cuda)
  else()
    message(STATUS "The CUDA plugin is left out: it needs CUDA 12.8 or later and cuDNN 9")
  endif()
endif()

# What programs link. They load the CPU plugin at run time, which no link line says.
add_library(retape_with_plugins INTERFACE)
add_library(retape::retape ALIAS retape_with_plugins)
target_link_libraries(retape_with_plugins INTERFACE retape)
add_dependencies(retape_with_plugins retape_cpu)

include(RetapeInstall)
if(PROJECT_IS_TOP_LEVEL AND NOT RETAPE_STATIC)
  include(RetapeDeb)
endif()

if(RETAPE_BUILD_PYTHON)
  add_subdirectory(python)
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
