retape_add_program(molecular_dynamics main.cpp)
target_link_libraries(molecular_dynamics PRIVATE example_common retape::onnx)
target_compile_definitions(molecular_dynamics PRIVATE
  POTENTIAL_FILE="${CMAKE_CURRENT_SOURCE_DIR}/potential.onnx")
