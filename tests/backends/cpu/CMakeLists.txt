# The products' tests ask the OpenMP runtime for its thread count.
target_link_libraries(retape_tests PRIVATE OpenMP::OpenMP_CXX)

# oneDNN names the code that it runs when it is verbose. Each instruction set has its own gaps, in
# which it would choose reference code.
foreach(isa ALL AVX2)
  set(test backends.onednn_fast_code.${isa})
  add_test(NAME ${test} COMMAND retape_tests --test-suite=products)
  set_tests_properties(${test} PROPERTIES
    ENVIRONMENT "OMP_WAIT_POLICY=passive;ONEDNN_VERBOSE=1;ONEDNN_MAX_CPU_ISA=${isa}"
    PASS_REGULAR_EXPRESSION "exec,cpu,convolution,"
    FAIL_REGULAR_EXPRESSION "exec,cpu,[a-z]+,[^,]*ref;Status: FAILURE")
endforeach()

# Many convolutions against float64. It watches the plugin by taking the place of functions that
# the plugin calls, which a static library does not allow.
if(RETAPE_STATIC)
  return()
endif()
find_package(oneDNN REQUIRED)
retape_add_program(convolution_sweep sweep/cases.cpp sweep/main.cpp sweep/watch.cpp)
target_include_directories(convolution_sweep PRIVATE ../..)
target_link_libraries(convolution_sweep PRIVATE retape_contract oneDNN::oneDNN ${CMAKE_DL_LIBS})
# conda-forge's oneDNN needs a newer libstdc++ than the linker sees, and finds it when it is run.
target_link_options(convolution_sweep PRIVATE LINKER:--no-as-needed,--allow-shlib-undefined)
set_target_properties(convolution_sweep PROPERTIES ENABLE_EXPORTS ON)

# Each instruction set, named as oneDNN and as retape name it, has cases of its own. The long form
# has more of them and the whole grid: ./dev test -C long -R convolution_sweep
function(add_convolution_sweep onednn_isa isa first count)
  set(test backends.convolution_sweep.${onednn_isa})
  add_test(NAME ${test}.random COMMAND convolution_sweep random ${first} ${count})
  add_test(NAME ${test}.grid COMMAND convolution_sweep grid ${first} ${count})
  add_test(NAME ${test}.random.long CONFIGURATIONS long
           COMMAND convolution_sweep random ${first} ${count}00)
  add_test(NAME ${test}.grid.long CONFIGURATIONS long COMMAND convolution_sweep grid 0 1000000)
  set_tests_properties(${test}.random ${test}.grid ${test}.random.long ${test}.grid.long PROPERTIES
    TIMEOUT 3000
    ENVIRONMENT "OMP_WAIT_POLICY=passive;ONEDNN_MAX_CPU_ISA=${onednn_isa};RETAPE_CPU_ISA=${isa}")
endfunction()

add_convolution_sweep(ALL avx512 2000 1000)
add_convolution_sweep(AVX512_CORE avx512 200000 200)
add_convolution_sweep(AVX2 avx2 300000 500)
add_convolution_sweep(AVX baseline 400000 200)
add_convolution_sweep(SSE41 baseline 500000 200)
