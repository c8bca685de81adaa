retape_add_program(export_samples EXCLUDE_FROM_ALL main.cpp)
target_include_directories(export_samples PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(export_samples PRIVATE op_samples retape::onnx)
target_compile_options(export_samples PRIVATE -O0)
