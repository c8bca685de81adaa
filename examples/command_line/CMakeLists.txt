# The command line of the examples and the benchmarks. Nothing else needs CLI11.

find_package(CLI11 2.1 QUIET)
if(NOT CLI11_FOUND)
  message(FATAL_ERROR "The examples and the benchmarks need CLI11 2.1 or later. On Debian and Ubuntu, "
                      "install libcli11-dev. -DRETAPE_BUILD_EXAMPLES=OFF leaves the examples out.")
endif()

add_library(retape_command_line STATIC command_line.cpp)
retape_defaults(retape_command_line)
target_include_directories(retape_command_line PUBLIC .)
target_link_libraries(retape_command_line PRIVATE CLI11::CLI11)
# Optimising CLI11 would lengthen every first build, for code that runs once.
target_compile_options(retape_command_line PRIVATE -O0)
