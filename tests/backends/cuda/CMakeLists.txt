add_test(NAME cuda.dev_gpu COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/dev_gpu_test")
set_tests_properties(cuda.dev_gpu PROPERTIES TIMEOUT 120)

if(NOT TARGET retape_cuda)
  return()
endif()

retape_add_program(without_card without_card.cpp)
add_dependencies(without_card retape_cuda)
add_test(NAME cuda.without_card COMMAND env CUDA_VISIBLE_DEVICES= $<TARGET_FILE:without_card>)

add_library(kernels_on_host OBJECT EXCLUDE_FROM_ALL kernels_on_host.cpp)
retape_defaults(kernels_on_host)
target_include_directories(kernels_on_host PRIVATE ../.. "${PROJECT_SOURCE_DIR}/backends/cuda")
target_link_libraries(kernels_on_host PRIVATE retape_contract)

# ---- The programs that need a card

option(RETAPE_TEST_ON_GPU "Run the CUDA tests on a real card instead of the simulator" OFF)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp ../../support/*.cpp)
if(RETAPE_TEST_ON_GPU)
  # These read the simulator's counts.
  list(FILTER sources EXCLUDE REGEX "/simulated_[^/]*$")
endif()
retape_add_program(cuda_tests ${sources})
target_include_directories(cuda_tests PRIVATE ../..)
target_link_libraries(cuda_tests PRIVATE doctest::doctest retape_contract Threads::Threads)
target_compile_options(cuda_tests PRIVATE -O0)
target_compile_definitions(cuda_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
add_dependencies(cuda_tests retape_cuda)

add_custom_target(card_programs)
foreach(program cuda_tests retape_tests fashion_mnist)
  if(TARGET ${program})
    add_dependencies(card_programs ${program})
  endif()
endforeach()

# The simulator is slow, so only the target simulated_card builds what it needs, and only
# `ctest -C simulated` runs its tests. The presets named simulated-card do both.
if(NOT RETAPE_TEST_ON_GPU)
  add_subdirectory(simulator EXCLUDE_FROM_ALL)
  set(time_limit TIMEOUT 3000)
  set(launcher "${PROJECT_BINARY_DIR}/bin/simulated")
  set(only_on_request CONFIGURATIONS simulated)

  retape_add_program(simulator_checks simulator_checks.cpp ../../support/main.cpp)
  target_include_directories(simulator_checks PRIVATE ../..)
  target_link_libraries(simulator_checks PRIVATE doctest::doctest CUDA::cudart CUDA::nvrtc
                        cuDNN::cuDNN)
  target_compile_options(simulator_checks PRIVATE -O0)

  retape_add_program(kernel_code kernel_code.cpp ../../support/main.cpp)
  target_link_libraries(kernel_code PRIVATE doctest::doctest CUDA::nvrtc)
  target_compile_options(kernel_code PRIVATE -O0)
  target_compile_definitions(kernel_code PRIVATE "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
  add_test(NAME cuda.kernel_code ${only_on_request} COMMAND kernel_code)
  set_tests_properties(cuda.kernel_code PROPERTIES LABELS cuda)

  set_target_properties(cuda_tests simulator_checks kernel_code PROPERTIES EXCLUDE_FROM_ALL ON)
  add_custom_target(simulated_card)
  add_dependencies(simulated_card retape_simulator simulator_checks kernel_code card_programs)
endif()

# ---- Their tests

# add_card_test(NAME COMMAND...), where the command may start with settings for the environment.
# On a card the time limit is left to `ctest --timeout`.
function(add_card_test name)
  # The simulator sees an overrun only where an allocation ends. The others test the split blocks.
  set(blocks "")
  if(NOT RETAPE_TEST_ON_GPU AND NOT name MATCHES "runtime|graph|fashion_mnist|nn.cuda")
    set(blocks RETAPE_CUDA_EXACT_BLOCKS=1)
  endif()
  add_test(NAME ${name} ${only_on_request}
           COMMAND ${launcher} env OMP_WAIT_POLICY=passive ${blocks} ${ARGN})
  set_tests_properties(${name} PROPERTIES
    LABELS cuda ${time_limit} FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endfunction()

# add_sharded_card_test(NAME COUNT COMMAND...) divides a doctest command's cases among COUNT tests.
# Their cost makes ctest start them first, so that only short tests are left at the end of the run.
# Their names are left in `added`.
function(add_sharded_card_test name count)
  set(added "")
  foreach(index RANGE 1 ${count})
    add_card_test(${name}.${index} "${CMAKE_CURRENT_SOURCE_DIR}/shard" ${index} ${count} ${ARGN})
    set_tests_properties(${name}.${index} PROPERTIES COST 100)
    list(APPEND added ${name}.${index})
  endforeach()
  set(added ${added} PARENT_SCOPE)
endfunction()

# A fault on a real card spoils the rest of its process, so there each case of a file gets its own.
# ./dev gpu chooses by the labels: smoke first, cuda for the suite, and sanitized for the sanitizers.
function(add_test_for_each_case topic file)
  file(READ "${file}" text)
  string(REGEX MATCHALL "\nTEST_CASE" cases "${text}")
  string(REGEX MATCHALL "doctest::skip" skipped "${text}")
  list(LENGTH cases count)
  list(LENGTH skipped skipped)
  math(EXPR count "${count} - ${skipped}")
  if(count LESS 1)
    set(count 1)
  endif()
  add_sharded_card_test(cuda.${topic} ${count} ${ARGN})
  if(topic STREQUAL smoke)
    set_tests_properties(${added} PROPERTIES LABELS smoke)
  elseif(topic STREQUAL runtime)
    # It fills the card's memory, which a real card shares among all processes.
    set_tests_properties(${added} PROPERTIES RUN_SERIAL ON COST 0)
  else()
    set_tests_properties(${added} PROPERTIES LABELS "cuda;sanitized")
  endif()
endfunction()

list(FILTER sources INCLUDE REGEX "_test.cpp$")
foreach(file IN LISTS sources)
  cmake_path(GET file STEM stem)
  string(REPLACE _test "" topic ${stem})
  set(cases $<TARGET_FILE:cuda_tests> "--source-file=*/${stem}.cpp")
  if(RETAPE_TEST_ON_GPU)
    add_test_for_each_case(${topic} "${file}" ${cases})
  elseif(topic STREQUAL map)
    add_sharded_card_test(cuda.${topic} 4 ${cases})
  else()
    add_card_test(cuda.${topic} ${cases})
  endif()
endforeach()

set(on_card RETAPE_TEST_DEVICE=cuda $<TARGET_FILE:retape_tests>)
foreach(folder IN LISTS device_folders)
  if(NOT folder STREQUAL ops)
    add_card_test(${folder}.cuda ${on_card} "--source-file=*tests/${folder}/*")
  endif()
endforeach()

# Each case of the registry's test runs all ops, so it is sharded by op instead of by case.
set(registry "*tests/ops/registry_test.cpp")
set(shards 6)
if(RETAPE_TEST_ON_GPU)
  set(shards 16)
endif()
add_sharded_card_test(ops.cuda ${shards}
  env ${on_card} "--source-file=*tests/ops/*" "--source-file-exclude=${registry}")
foreach(index RANGE 1 ${shards})
  add_card_test(ops.cuda.registry.${index}
                RETAPE_TEST_SHARD=${index}/${shards} ${on_card} "--source-file=${registry}")
  set_tests_properties(ops.cuda.registry.${index} PROPERTIES COST 100)
  # The sanitizers are too slow for more than one pass over each op's samples.
  if(RETAPE_TEST_ON_GPU)
    add_card_test(ops.cuda.samples.${index} RETAPE_TEST_SHARD=${index}/${shards}
                  RETAPE_TEST_DEVICE=cuda "${CMAKE_CURRENT_SOURCE_DIR}/shard" 1 1
                  $<TARGET_FILE:retape_tests> "--test-case=the default device and the CPU agree")
    set_tests_properties(ops.cuda.samples.${index} PROPERTIES LABELS sanitized COST 200)
  endif()
endforeach()

add_card_test(cuda.disk_cache "${CMAKE_CURRENT_SOURCE_DIR}/disk_cache_test"
              $<TARGET_FILE:cuda_tests> "--test-case=a result outlives its graph")

add_card_test(cuda.without_solver "${CMAKE_CURRENT_SOURCE_DIR}/without_solver_test"
              $<TARGET_FILE_DIR:retape_cuda> $<TARGET_FILE:cuda_tests> --no-skip
              "--test-case=a missing cuSOLVER is explained,a missing cuFFT is explained")

if(TARGET fashion_mnist)
  add_card_test(fashion_mnist.on_card "${PROJECT_SOURCE_DIR}/tests/examples/training_test"
                $<TARGET_FILE:fashion_mnist> on_card)
endif()

if(NOT RETAPE_TEST_ON_GPU)
  add_card_test(cuda.simulator $<TARGET_FILE:simulator_checks>)
elseif(TARGET softshrink)
  add_dependencies(card_programs softshrink)
  add_card_test(cuda.custom_kernel $<TARGET_FILE:softshrink>)
endif()
