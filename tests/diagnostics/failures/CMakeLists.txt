# What users read when a check fails: in each test framework, and in anomaly mode. Each program
# fails on purpose, and its test looks at what it prints.

function(add_report_test name pattern)
  retape_add_program(${name}_report ${name}.cpp)
  target_compile_options(${name}_report PRIVATE -O0)
  target_link_libraries(${name}_report PRIVATE ${ARGN})
  add_test(NAME reports.${name} COMMAND ${name}_report)
  set_tests_properties(reports.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${pattern}")
endfunction()

set(all_three "\\[1\\] is 2, expected 3.*gradcheck failed: 1 of 1.*FAILED +first order")
add_report_test(in_doctest "${all_three}" doctest::doctest)

find_package(GTest)
if(GTest_FOUND)
  add_report_test(in_googletest "${all_three}" GTest::gtest_main)
endif()

find_package(Catch2 2 QUIET)
find_library(catch2_main Catch2WithMain)
if(Catch2_FOUND AND catch2_main)
  add_report_test(in_catch2 "${all_three}" Catch2::Catch2 "${catch2_main}")
endif()

if(Libbacktrace_FOUND)
  add_report_test(anomaly "sqrt: its backward made NaN.*from:\n  [^\n]*anomaly.cpp:10 in [^\n]*distance[^\n]*\n  [^\n]*anomaly.cpp:18 in main")
  target_compile_options(anomaly_report PRIVATE -g)
endif()
