# Files of ops and kernels announce themselves through one function each, such as install_scan. This
# finds those functions, so that nobody keeps a list of them. Static initialisers would do the same,
# but they cost time at load and a static link drops them.

# retape_list_functions(TARGET HEADER PATTERN SOURCE...) writes HEADER, for TARGET to include inside
# a namespace. It declares each `void` function outside an unnamed namespace whose name matches
# PATTERN, and an array of them that has the name of the header.
function(retape_list_functions target header pattern)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${target}_listed/${header}")
  string(JOIN "|" sources ${ARGN})
  set(command "${CMAKE_COMMAND}" "-Doutput=${output}" "-Dpattern=${pattern}" "-Dsources=${sources}"
              -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}")
  # Once now as well, since editors and linters read a tree that was never built.
  execute_process(COMMAND ${command} COMMAND_ERROR_IS_FATAL ANY)
  # The header keeps its time unless the list changes, so the stamp records that it is up to date.
  add_custom_command(OUTPUT "${output}.stamp" BYPRODUCTS "${output}"
                     COMMAND ${command} COMMAND "${CMAKE_COMMAND}" -E touch "${output}.stamp"
                     DEPENDS ${ARGN} COMMENT "Listing the functions of ${target}" VERBATIM)
  target_sources(${target} PRIVATE "${output}.stamp")
  target_include_directories(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${target}_listed")
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  string(REPLACE "|" ";" sources "${sources}")
  set(text "// Written by RetapeListFunctions.cmake.\n")
  set(names "")
  cmake_path(GET output STEM array)
  foreach(source IN LISTS sources)
    file(READ "${source}" code)
    # Unnamed namespaces are cut out. A regular expression cannot stop at the first end of one.
    string(ASCII 1 end)
    string(REPLACE "\n}  // namespace\n" "${end}\n" code "${code}")
    string(REGEX REPLACE "\nnamespace {[^${end}]*${end}" "" code "${code}")
    string(REGEX MATCHALL "\nvoid (detail::)?${pattern}\\([^)]*\\)" definitions "${code}")
    foreach(definition IN LISTS definitions)
      string(REGEX MATCH "(${pattern})\\(.*" declaration "${definition}")
      string(APPEND text "void ${declaration};\n")
      string(APPEND names "    ${CMAKE_MATCH_1},\n")
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT "${output}"
       CONTENT "${text}inline constexpr std::array ${array} = {\n${names}};\n")
endif()
