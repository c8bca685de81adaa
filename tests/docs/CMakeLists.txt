# The guides' snippets are compiled and run, and the op reference is made from the registry.

function(add_output_test name program expected)
  add_test(NAME ${name} COMMAND bash -o pipefail -c [["$0" | diff -u "$1" -]]
                                $<TARGET_FILE:${program}> "${expected}")
endfunction()

function(add_guide_test name page)
  set(guide "${PROJECT_SOURCE_DIR}/docs/${page}")
  add_custom_command(
    OUTPUT ${name}.cpp ${name}.txt
    COMMAND awk -v program=${name}.cpp -v output=${name}.txt
            -f "${CMAKE_CURRENT_SOURCE_DIR}/snippets.awk" "${guide}"
    DEPENDS snippets.awk "${guide}")
  retape_add_program(${name} "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  target_compile_options(${name} PRIVATE -O0)
  add_output_test(docs.${name} ${name} "${CMAKE_CURRENT_BINARY_DIR}/${name}.txt")
endfunction()

add_guide_test(tensor_guide tensors.md)
add_guide_test(autograd_guide autograd.md)
add_guide_test(gradcheck_guide gradcheck.md)
add_guide_test(numerics_guide numerics.md)
add_guide_test(files_guide files.md)
add_guide_test(module_guide modules.md)
add_guide_test(compile_guide compile.md)
add_guide_test(transform_guide transforms.md)
add_guide_test(data_guide data.md)
add_guide_test(linalg_guide linalg.md)
add_guide_test(distribution_guide distributions.md)
add_guide_test(fft_guide fft.md)
add_guide_test(image_guide images.md)
add_guide_test(tensorboard_guide tensorboard.md)
add_guide_test(onnx_guide onnx.md)
target_link_libraries(onnx_guide PRIVATE retape::onnx)
target_compile_options(onnx_guide PRIVATE "SHELL:-include retape/onnx.h")

find_package(Eigen3 3.4 QUIET NO_MODULE)
if(Eigen3_FOUND)
  add_guide_test(embedding_guide embedding.md)
  target_link_libraries(embedding_guide PRIVATE Eigen3::Eigen)
  target_compile_options(embedding_guide PRIVATE "SHELL:-include retape/eigen.h")
endif()

retape_add_program(op_reference op_reference.cpp)
target_compile_definitions(op_reference PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
target_compile_options(op_reference PRIVATE -O0)
add_output_test(docs.op_reference op_reference "${PROJECT_SOURCE_DIR}/docs/ops.md")
