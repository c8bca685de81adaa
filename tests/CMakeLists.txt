find_package(doctest REQUIRED)
find_package(Threads REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS */*_test.cpp support/*.cpp ops/samples/*.cpp)
list(FILTER test_sources EXCLUDE REGEX "/tests/(cuda|distributed|host|nccl)/")
retape_add_program(retape_tests ${test_sources})
target_include_directories(retape_tests PRIVATE .)
target_link_libraries(retape_tests PRIVATE doctest::doctest retape_contract Threads::Threads ZLIB::ZLIB)
# The library does the work, so optimising the tests would only slow their build.
target_compile_options(retape_tests PRIVATE -O0)
target_compile_definitions(retape_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
file(GLOB io_tests io/*_test.cpp)
set_property(SOURCE ${io_tests} PROPERTY
  COMPILE_DEFINITIONS RETAPE_IO_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/io/fixtures")
set_property(SOURCE nn/checkpoint_test.cpp nn/optim_state_test.cpp PROPERTY
  COMPILE_DEFINITIONS RETAPE_NN_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/nn/fixtures")

# Runs the doctest cases in one folder, with further arguments as its environment.
function(retape_add_cases name folder)
  add_test(NAME ${name} COMMAND retape_tests "--source-file=*tests/${folder}/*")
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "OMP_WAIT_POLICY=passive;${ARGN}" FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endfunction()

foreach(folder core autograd ops backends io nn diagnostics)
  retape_add_cases(${folder} ${folder})
endforeach()

foreach(folder ops backends)
  retape_add_cases(${folder}.avx2 ${folder} RETAPE_CPU_ISA=avx2 ONEDNN_MAX_CPU_ISA=AVX2)
  retape_add_cases(${folder}.baseline ${folder} RETAPE_CPU_ISA=baseline ONEDNN_MAX_CPU_ISA=SSE41)
endforeach()

# The cases that are not about the host run again with another default device.
set(device_folders ops autograd nn diagnostics)
if(TARGET retape_external)
  add_dependencies(retape_tests retape_external)
  foreach(folder IN LISTS device_folders)
    retape_add_cases(${folder}.external ${folder}
      RETAPE_TEST_DEVICE=external "RETAPE_BACKEND_PATH=$<TARGET_FILE_DIR:retape_external>")
  endforeach()
endif()

file(GLOB test_projects CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(file IN LISTS test_projects)
  cmake_path(GET file PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()
