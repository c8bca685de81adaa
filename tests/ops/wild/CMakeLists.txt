# Calls every op with wrong and extreme arguments.

retape_add_program(wild_calls faulty.cpp main.cpp small_machine.cpp supervisor.cpp trial.cpp)
target_link_libraries(wild_calls PRIVATE op_samples)
target_compile_options(wild_calls PRIVATE -O0)

add_test(NAME wild COMMAND wild_calls)
set_tests_properties(wild PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
if(TARGET retape_external)
  add_dependencies(wild_calls retape_external)
  set_property(TEST wild APPEND PROPERTY
    ENVIRONMENT "RETAPE_BACKEND_PATH=$<TARGET_FILE_DIR:retape_external>")
endif()

add_test(NAME wild.notices_faults COMMAND wild_calls --faulty)
set_tests_properties(wild.notices_faults PROPERTIES PASS_REGULAR_EXPRESSION
  "crash_if_negative.*1 became -[^\n]*\n  it crashed.*it ran for.*no rt::Error.*changed an operand.*valid arguments.*no call reaches matmul")
