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
