# The tensor guide's snippets are compiled and run, and the op reference is made from the registry.

set(guide "${PROJECT_SOURCE_DIR}/docs/tensors.md")
add_custom_command(
  OUTPUT tensor_guide.cpp tensor_guide.txt
  COMMAND awk -v program=tensor_guide.cpp -v output=tensor_guide.txt
          -f "${CMAKE_CURRENT_SOURCE_DIR}/snippets.awk" "${guide}"
  DEPENDS snippets.awk "${guide}")
retape_add_program(tensor_guide "${CMAKE_CURRENT_BINARY_DIR}/tensor_guide.cpp")
retape_add_program(op_reference op_reference.cpp)
target_compile_definitions(op_reference PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
target_compile_options(tensor_guide PRIVATE -O0)
target_compile_options(op_reference PRIVATE -O0)

function(add_output_test name program expected)
  add_test(NAME ${name} COMMAND bash -o pipefail -c [["$0" | diff -u "$1" -]]
                                $<TARGET_FILE:${program}> "${expected}")
endfunction()

add_output_test(docs.tensor_guide tensor_guide "${CMAKE_CURRENT_BINARY_DIR}/tensor_guide.txt")
add_output_test(docs.op_reference op_reference "${PROJECT_SOURCE_DIR}/docs/ops.md")
