# Tests that need a process, or a build, of their own.

set(plugins "${CMAKE_CURRENT_BINARY_DIR}/plugins")

function(add_test_plugin kind)
  retape_add_plugin(plugin_${kind} plugin/external.cpp)
  target_compile_definitions(plugin_${kind} PRIVATE ${ARGN})
  set_target_properties(plugin_${kind} PROPERTIES
    OUTPUT_NAME retape_external LIBRARY_OUTPUT_DIRECTORY "${plugins}/${kind}")
  add_dependencies(plugin_loading plugin_${kind})
endfunction()

retape_add_program(plugin_loading plugin/loading.cpp ../support/main.cpp)
target_include_directories(plugin_loading PRIVATE ..)
target_compile_options(plugin_loading PRIVATE -O0)
target_compile_definitions(plugin_loading PRIVATE PLUGINS_FOLDER="${plugins}")
target_link_libraries(plugin_loading PRIVATE retape_contract doctest::doctest)
add_test_plugin(current VERSIONS_BEHIND=0)
add_test_plugin(outdated VERSIONS_BEHIND=1)
add_test_plugin(foreign VERSIONS_BEHIND=0 retape_backend=some_other_entry)
add_test_plugin(cuda VERSIONS_BEHIND=0)
set_target_properties(plugin_cuda PROPERTIES OUTPUT_NAME retape_cuda)
file(WRITE "${plugins}/damaged/libretape_external.so" "This is not a shared library.\n")
add_test(NAME core.plugin_loading COMMAND plugin_loading)

# The install test builds its own copy; this one gives editors and clang-tidy the flags.
retape_add_program(tour EXCLUDE_FROM_ALL consumer/tour.cpp)
add_test(NAME install
         COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/install_test" "${CMAKE_COMMAND}" "${PROJECT_BINARY_DIR}"
                 -G "${CMAKE_GENERATOR}" "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}"
                 "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}")

if(RETAPE_BUILD_EXAMPLES)
  # These two check their own results.
  add_test(NAME custom_op COMMAND custom_op)
  add_test(NAME pinn COMMAND pinn)
  add_test(NAME tabular COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/tabular_test" $<TARGET_FILE:tabular>)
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
