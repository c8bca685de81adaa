# The contract in docs/embedding.md. Each test has a process of its own.

function(add_host_test name)
  add_test(NAME host.${name} COMMAND ${ARGN})
  set_tests_properties(host.${name} PROPERTIES
    ENVIRONMENT OMP_WAIT_POLICY=passive FAIL_REGULAR_EXPRESSION "test cases: +0 " TIMEOUT 900
    SKIP_RETURN_CODE 77)  # which skip.h exits with
endfunction()

add_library(host_model OBJECT model.cpp)
add_library(host_doctest OBJECT ../support/main.cpp ../support/check.cpp)
set_target_properties(host_model PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(host_doctest PUBLIC ..)
target_link_libraries(host_doctest PUBLIC doctest::doctest)
target_compile_definitions(host_doctest PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
foreach(target host_model host_doctest)
  retape_defaults(${target})
  target_link_libraries(${target} PUBLIC retape::retape Threads::Threads)
  target_compile_options(${target} PUBLIC -O0)
endforeach()

set(topics threads openmp contention fork busy_fork settings determinism block_cache)
# These measure or replace the allocator, which a sanitizer has already replaced.
if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  list(APPEND topics caches)
  add_test(NAME host.long_run CONFIGURATIONS long COMMAND host_tests --no-skip "--test-case=long run*")

  retape_add_program(host_out_of_memory out_of_memory_test.cpp failing_malloc.cpp)
  target_link_libraries(host_out_of_memory PRIVATE host_model host_doctest)
  target_compile_definitions(host_out_of_memory PRIVATE IS_STATIC_BUILD=$<BOOL:${RETAPE_STATIC}>)
  add_host_test(out_of_memory host_out_of_memory)
  # One slab serves many tensors, so only without caching does each of their allocations fail.
  add_host_test(out_of_memory.uncached env RETAPE_NO_MEMORY_CACHING=1
                $<TARGET_FILE:host_out_of_memory>)

  retape_add_program(host_real_time real_time_test.cpp failing_malloc.cpp)
  target_link_libraries(host_real_time PRIVATE host_doctest ${CMAKE_DL_LIBS})
  add_host_test(real_time env RETAPE_NO_MEMORY_CACHING=1 $<TARGET_FILE:host_real_time>)

  retape_add_program(host_thread_count thread_count.cpp)
  add_host_test(thread_count "${CMAKE_CURRENT_SOURCE_DIR}/thread_count_test"
                $<TARGET_FILE:host_thread_count>)
endif()

retape_add_program(host_tests)
target_link_libraries(host_tests PRIVATE host_model host_doctest OpenMP::OpenMP_CXX)
foreach(topic IN LISTS topics)
  target_sources(host_tests PRIVATE ${topic}_test.cpp)
  add_host_test(${topic} host_tests "--source-file=*/${topic}_test.cpp")
endforeach()
retape_unity_build(host_tests)

# A shared library's static objects are destroyed later than the program's, among other libraries'.
add_library(host_statics OBJECT lifetime.cpp)
add_library(host_statics_library SHARED)
retape_defaults(host_statics)
set_target_properties(host_statics PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(host_statics PRIVATE host_model)
target_link_libraries(host_statics_library PRIVATE host_statics host_model)
retape_add_program(host_lifetime)
target_link_libraries(host_lifetime PRIVATE host_statics host_model)
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_executable(host_lifetime_in_library "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
target_link_libraries(host_lifetime_in_library PRIVATE host_statics_library)
# Two runs must both reach the end, and have trained to the same bits.
foreach(name lifetime lifetime_in_library)
  add_host_test(${name} bash -c [[a=$("$0") && b=$("$0") && test "$a" = "$b" && grep -q reached <<<"$a"]]
                $<TARGET_FILE:host_${name}>)
endforeach()

retape_add_program(host_unseeded unseeded.cpp)
target_compile_options(host_unseeded PRIVATE -O0)
add_host_test(unseeded bash -c [[a=$("$0") && b=$("$0") && test "$a" != "$b"]]
              $<TARGET_FILE:host_unseeded>)

add_library(host_library MODULE loaded_library.cpp)
target_link_libraries(host_library PRIVATE host_model)
add_executable(host_loader loader.cpp)
target_link_libraries(host_loader PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
retape_defaults(host_library)
retape_defaults(host_loader)
add_dependencies(host_loader host_library)
add_host_test(dlopen host_loader $<TARGET_FILE:host_library>)
# The instruction set decides on which thread oneDNN first generates code.
function(add_constructor_test name)
  add_host_test(dlopen.${name} env ${ARGN} $<TARGET_FILE:host_loader> $<TARGET_FILE:host_library>)
  set_tests_properties(host.dlopen.${name} PROPERTIES TIMEOUT 120)
endfunction()
add_constructor_test(constructor TRAIN_WHILE_LOADING=convolution)
add_constructor_test(constructor.avx2
  TRAIN_WHILE_LOADING=convolution RETAPE_CPU_ISA=avx2 ONEDNN_MAX_CPU_ISA=AVX2)
add_constructor_test(constructor.baseline
  TRAIN_WHILE_LOADING=product RETAPE_CPU_ISA=baseline ONEDNN_MAX_CPU_ISA=SSE41)

# The bundled copy is a later fmt if PyTorch's environment is at hand, and else the system's.
retape_add_program(host_other_fmt other_fmt.cpp)
target_compile_options(host_other_fmt PRIVATE -O0)
if(DEFINED ENV{RETAPE_PYTORCH} AND EXISTS "$ENV{RETAPE_PYTORCH}/include/fmt")
  file(CREATE_LINK "$ENV{RETAPE_PYTORCH}/include/fmt" "${CMAKE_CURRENT_BINARY_DIR}/fmt" SYMBOLIC)
  target_include_directories(host_other_fmt SYSTEM BEFORE PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
endif()
add_host_test(other_fmt host_other_fmt)

find_package(Eigen3 3.4 QUIET NO_MODULE)
if(Eigen3_FOUND)
  retape_add_program(host_eigen eigen_test.cpp)
  target_link_libraries(host_eigen PRIVATE host_doctest Eigen3::Eigen)
  add_host_test(eigen host_eigen)
endif()
