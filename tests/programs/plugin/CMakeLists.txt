set(plugins "${CMAKE_CURRENT_BINARY_DIR}/plugins")

function(add_test_plugin kind)
  retape_add_plugin(plugin_${kind} external.cpp)
  target_compile_definitions(plugin_${kind} PRIVATE ${ARGN})
  set_target_properties(plugin_${kind} PROPERTIES
    OUTPUT_NAME retape_external LIBRARY_OUTPUT_DIRECTORY "${plugins}/${kind}")
  add_dependencies(plugin_loading plugin_${kind})
endfunction()

retape_add_program(plugin_loading loading.cpp ../../support/main.cpp)
target_include_directories(plugin_loading PRIVATE ../..)
target_compile_options(plugin_loading PRIVATE -O0)
target_compile_definitions(plugin_loading PRIVATE
  PLUGINS_FOLDER="${plugins}" CPU_PLUGIN="$<TARGET_FILE:retape_cpu>")
target_link_libraries(plugin_loading PRIVATE retape_contract doctest::doctest)
add_test_plugin(current VERSIONS_BEHIND=0)
add_test_plugin(outdated VERSIONS_BEHIND=1)
add_test_plugin(foreign VERSIONS_BEHIND=0 retape_backend=some_other_entry)
add_test_plugin(cuda VERSIONS_BEHIND=0)
set_target_properties(plugin_cuda PROPERTIES OUTPUT_NAME retape_cuda)
file(WRITE "${plugins}/damaged/libretape_external.so" "This is not a shared library.\n")
add_test(NAME core.plugin_loading COMMAND plugin_loading)
