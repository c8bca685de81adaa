# What depends on how the user's own program is compiled.

# add_compile_test(NAME FLAG...) only parses commas.cpp.
function(add_compile_test name)
  set(includes "$<TARGET_PROPERTY:retape,INTERFACE_INCLUDE_DIRECTORIES>")
  add_test(NAME compiler.${name}
           COMMAND "${CMAKE_CXX_COMPILER}" ${ARGN} -fsyntax-only "-I$<JOIN:${includes},;-I>"
                   "${CMAKE_CURRENT_SOURCE_DIR}/commas.cpp"
           COMMAND_EXPAND_LISTS)
endfunction()

add_compile_test(comma_is_refused -std=c++20 -DWITH_COMMA)
set_tests_properties(compiler.comma_is_refused PROPERTIES
  PASS_REGULAR_EXPRESSION "error: top-level comma expression")
add_compile_test(comma_is_allowed -std=c++20 -DWITH_COMMA -DRETAPE_ALLOW_COMMA_SUBSCRIPT)

retape_add_program(commas commas.cpp)
target_compile_options(commas PRIVATE -O0)
target_compile_definitions(commas PRIVATE WITH_COMMA)
set_target_properties(commas PROPERTIES CXX_STANDARD 23 EXPORT_COMPILE_COMMANDS OFF)
add_test(NAME compiler.comma_indexes_in_cpp23 COMMAND commas)

# The library is not instrumented here, as it is not in a user's build. clang's sanitizer runtime is
# a package of its own, which may be missing.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fsanitize=address RETAPE_HAS_ADDRESS_SANITIZER)
  if(RETAPE_HAS_ADDRESS_SANITIZER)
    retape_add_program(dangling dangling.cpp)
    target_compile_options(dangling PRIVATE -O0 -fsanitize=address)
    target_link_options(dangling PRIVATE -fsanitize=address)
    set(command dangling)
  else()
    set(command "${CMAKE_COMMAND}" -E echo "skipped: the compiler cannot link AddressSanitizer")
  endif()
  foreach(count 4 1000000)
    add_test(NAME compiler.sanitizer_sees_freed_elements.${count} COMMAND ${command} ${count})
    set_tests_properties(compiler.sanitizer_sees_freed_elements.${count} PROPERTIES
      PASS_REGULAR_EXPRESSION "heap-use-after-free" SKIP_REGULAR_EXPRESSION "^skipped: ")
  endforeach()
endif()
