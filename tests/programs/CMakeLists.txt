# Tests that need a process of their own.

add_subdirectory(compiler)
if(NOT RETAPE_STATIC)
  add_subdirectory(plugin)
endif()

if(RETAPE_BUILD_EXAMPLES)
  # These check their own results.
  add_test(NAME custom_op COMMAND custom_op)
  add_test(NAME pinn COMMAND pinn)
  add_test(NAME ppo COMMAND ppo)
  add_test(NAME ppo.untrained COMMAND ppo --rounds 1)
  set_tests_properties(ppo.untrained PROPERTIES PASS_REGULAR_EXPRESSION "below the target")
  if(TARGET embed)
    add_test(NAME embed COMMAND embed)
  endif()
  add_test(NAME tabular COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/tabular_test" $<TARGET_FILE:tabular>)
  add_test(NAME gaussian_process
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/gaussian_process_test" $<TARGET_FILE:gaussian_process>)
  function(add_training_tests example)
    foreach(case IN ITEMS help training resume ${ARGN})
      add_test(NAME ${example}.${case}
               COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/training_test" $<TARGET_FILE:${example}> ${case})
      set_tests_properties(${example}.${case} PROPERTIES TIMEOUT 600)
    endforeach()
  endfunction()
  add_training_tests(char_gpt bad_text)
  add_training_tests(fashion_mnist bad_flags missing_data damaged_data)
  add_training_tests(lstm)
  add_training_tests(resnet)
  add_training_tests(vae)
endif()
