# The ops' entries, which both retape_tests and wild_calls run.

retape_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}")
add_library(op_samples OBJECT ${sources} ../wild/arguments.cpp)
retape_defaults(op_samples)
retape_unity_build(op_samples)
target_include_directories(op_samples PUBLIC ../..)
target_link_libraries(op_samples PUBLIC retape::retape)
target_compile_options(op_samples PRIVATE -O0)
