# Tests that need a process of their own.

add_subdirectory(compiler)
if(NOT RETAPE_STATIC)
  add_subdirectory(plugin)
endif()
