if(NOT TARGET retape_cuda)
  return()
endif()

option(RETAPE_TEST_ON_GPU "Run the CUDA tests on a real card instead of the simulator" OFF)
if(NOT RETAPE_TEST_ON_GPU)
  add_subdirectory(simulator)
  set(machine "${PROJECT_BINARY_DIR}/bin/simulated")
endif()

add_library(kernels_on_host OBJECT EXCLUDE_FROM_ALL kernels_on_host.cpp)
retape_defaults(kernels_on_host)
target_include_directories(kernels_on_host PRIVATE "${PROJECT_SOURCE_DIR}/backends/cuda")
target_link_libraries(kernels_on_host PRIVATE retape_contract)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp ../../support/*.cpp)
retape_add_program(cuda_tests ${sources})
target_include_directories(cuda_tests PRIVATE ../..)
target_link_libraries(cuda_tests PRIVATE doctest::doctest retape_contract Threads::Threads)
target_compile_options(cuda_tests PRIVATE -O0)
target_compile_definitions(cuda_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
add_dependencies(cuda_tests retape_cuda)

# add_card_test(NAME COMMAND...), where the command may start with settings for the environment.
function(add_card_test name)
  add_test(NAME ${name} COMMAND ${machine} env OMP_WAIT_POLICY=passive ${ARGN})
  set_tests_properties(${name} PROPERTIES
    LABELS cuda TIMEOUT 3000 FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endfunction()

list(FILTER sources INCLUDE REGEX "_test.cpp$")
foreach(file IN LISTS sources)
  cmake_path(GET file STEM stem)
  string(REPLACE _test "" topic ${stem})
  add_card_test(cuda.${topic} $<TARGET_FILE:cuda_tests> "--source-file=*/${stem}.cpp")
endforeach()

# It fills the card's memory.
set_tests_properties(cuda.runtime PROPERTIES RUN_SERIAL ${RETAPE_TEST_ON_GPU})

foreach(folder IN LISTS device_folders)
  add_card_test(${folder}.cuda RETAPE_TEST_DEVICE=cuda $<TARGET_FILE:retape_tests>
                "--source-file=*tests/${folder}/*")
endforeach()

add_card_test(cuda.disk_cache "${CMAKE_CURRENT_SOURCE_DIR}/disk_cache_test"
              $<TARGET_FILE:cuda_tests> "--test-case=a result outlives its graph")

add_card_test(cuda.without_solver "${CMAKE_CURRENT_SOURCE_DIR}/without_solver_test"
              $<TARGET_FILE_DIR:retape_cuda> $<TARGET_FILE:cuda_tests> --no-skip
              "--test-case=a missing cuSOLVER is explained")

if(TARGET fashion_mnist)
  add_card_test(fashion_mnist.on_card "${PROJECT_SOURCE_DIR}/tests/examples/training_test"
                $<TARGET_FILE:fashion_mnist> on_card)
endif()

retape_add_program(without_card without_card.cpp)
add_dependencies(without_card retape_cuda)
add_test(NAME cuda.without_card COMMAND env CUDA_VISIBLE_DEVICES= $<TARGET_FILE:without_card>)

if(RETAPE_TEST_ON_GPU AND TARGET softshrink)
  add_card_test(cuda.custom_kernel $<TARGET_FILE:softshrink>)
endif()

if(NOT RETAPE_TEST_ON_GPU)
  retape_add_program(simulator_checks simulator_checks.cpp ../../support/main.cpp)
  target_include_directories(simulator_checks PRIVATE ../..)
  target_link_libraries(simulator_checks PRIVATE doctest::doctest CUDA::cudart CUDA::nvrtc)
  target_compile_options(simulator_checks PRIVATE -O0)
  add_card_test(cuda.simulator $<TARGET_FILE:simulator_checks>)
endif()
