find_package(oneDNN REQUIRED)
find_package(OpenBLAS REQUIRED)
find_package(SLEEF REQUIRED)

file(GLOB vector_sources CONFIGURE_DEPENDS src/loops/*.cpp)
retape_sources(sources src)
list(REMOVE_ITEM sources ${vector_sources})

if(RETAPE_STATIC)
  add_library(retape_cpu OBJECT ${sources})
  retape_library_defaults(retape_cpu)
  retape_unity_build(retape_cpu)
  target_link_libraries(retape_cpu PRIVATE retape_contract)
  target_sources(retape PRIVATE $<TARGET_OBJECTS:retape_cpu>)
  target_link_libraries(retape PRIVATE oneDNN::oneDNN SLEEF::SLEEF)
  # An archive has no run path to lead to the right OpenBLAS.
  cmake_path(GET OpenBLAS_LIBRARY PARENT_PATH openblas_folder)
  target_compile_definitions(retape_cpu PRIVATE RETAPE_OPENBLAS_FOLDER="${openblas_folder}")
  set(library retape)
else()
  retape_add_plugin(retape_cpu ${sources})
  install(TARGETS retape_cpu LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT retape_runtime)
  set(library retape_cpu)
endif()
target_include_directories(retape_cpu PRIVATE src)
retape_list_functions(retape_cpu install_functions.inc "install_[a-z0-9_]+" ${sources})
# Integer arithmetic wraps, as PyTorch's does.
target_compile_options(retape_cpu PRIVATE -fwrapv -fno-math-errno)
# An `omp simd` loop is written for all dtypes, and clang warns of each that has no vectors.
target_compile_options(retape_cpu PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
# Some processors, such as Zen 3, predict the interpreter's one indirect jump poorly, and a tree of
# conditional branches well.
set_source_files_properties(src/fusion/scalars.cpp PROPERTIES COMPILE_OPTIONS -fno-jump-tables)
target_link_libraries(retape_cpu PRIVATE
  oneDNN::oneDNN OpenBLAS::OpenBLAS SLEEF::SLEEF OpenMP::OpenMP_CXX)
retape_wrap_new(retape_cpu)

# Builds the files directly in src/loops for one instruction set, in a namespace of that name.
function(retape_add_vector_loops isa)
  set(target retape_cpu_${isa})
  add_library(${target} OBJECT ${vector_sources})
  retape_library_defaults(${target})
  retape_unity_build(${target})
  retape_list_functions(${target} add_functions.inc "add_[a-z0-9_]+_loops" ${vector_sources})
  target_include_directories(${target} PRIVATE src)
  target_compile_definitions(${target} PRIVATE RETAPE_ISA=${isa})
  target_compile_options(${target} PRIVATE
    -fwrapv -fno-math-errno -ffp-contract=fast -fopenmp-simd ${ARGN})
  # A short loop that straddles two cache lines is a few percent slower, wherever the linker puts it.
  target_compile_options(${target} PRIVATE -falign-functions=64 -falign-loops=32)
  # Checking each of these loops' inlined temporaries would make their build several times slower.
  if(CMAKE_CXX_FLAGS MATCHES -fsanitize=address)
    target_compile_options(${target} PRIVATE
      -fno-sanitize-address-use-after-scope -fno-sanitize=alignment)
  endif()
  target_link_libraries(${target} PRIVATE retape_contract SLEEF::SLEEF)
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

retape_add_vector_loops(baseline)
option(RETAPE_WIDE_LOOPS "Also build the CPU's loops for AVX2 and AVX-512" ON)
if(RETAPE_WIDE_LOOPS AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(src/isa.cpp PROPERTIES COMPILE_DEFINITIONS RETAPE_WIDE_LOOPS)
  retape_add_vector_loops(avx2 -march=x86-64-v3)
  retape_add_vector_loops(avx512 -march=x86-64-v4 -mprefer-vector-width=512)
endif()
