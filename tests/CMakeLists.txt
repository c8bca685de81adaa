find_package(doctest REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(ops/samples)

# Each layer's tests lie in the folder of its name.
set(case_folders ${retape_layers} onnx backends/cpu)
list(REMOVE_ITEM case_folders distributed)
list(TRANSFORM case_folders APPEND /*_test.cpp OUTPUT_VARIABLE patterns)
file(GLOB test_sources CONFIGURE_DEPENDS ${patterns} large/*.cpp support/*.cpp)
retape_add_program(retape_tests ${test_sources})
target_include_directories(retape_tests PRIVATE .)
target_link_libraries(retape_tests PRIVATE
  op_samples doctest::doctest retape::onnx retape_contract Threads::Threads ZLIB::ZLIB)
# The library does the work, so optimising the tests would only slow their build.
target_compile_options(retape_tests PRIVATE -O0)
target_compile_definitions(retape_tests PRIVATE
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS RETAPE_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")

# Runs the doctest cases in one folder, with further arguments as its environment.
function(retape_add_cases name folder)
  add_test(NAME ${name} COMMAND retape_tests "--source-file=*tests/${folder}/*")
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "OMP_WAIT_POLICY=passive;${ARGN}" FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endfunction()

foreach(folder IN LISTS case_folders)
  string(REPLACE / . name ${folder})
  retape_add_cases(${name} ${folder})
endforeach()

foreach(folder ops compiler backends/cpu)
  string(REPLACE / . name ${folder})
  retape_add_cases(${name}.avx2 ${folder} RETAPE_CPU_ISA=avx2 ONEDNN_MAX_CPU_ISA=AVX2)
  retape_add_cases(${name}.baseline ${folder} RETAPE_CPU_ISA=baseline ONEDNN_MAX_CPU_ISA=SSE41)
endforeach()

# The cases that are not about the host run again with another default device.
set(device_folders autograd ops transforms nn optim data train distributions diagnostics onnx)
if(TARGET retape_external)
  add_dependencies(retape_tests retape_external)
  foreach(folder compiler ${device_folders})
    retape_add_cases(${folder}.external ${folder}
      RETAPE_TEST_DEVICE=external "RETAPE_BACKEND_PATH=$<TARGET_FILE_DIR:retape_external>")
  endforeach()
endif()

foreach(folder backends/contract backends/cpu backends/cuda diagnostics/failures distributed
               backends/nccl docs examples host large nn/record onnx/export_samples ops/wild
               packages programs)
  add_subdirectory(${folder})
endforeach()
