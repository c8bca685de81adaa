set(RETAPE_ONNXRUNTIME "" CACHE PATH "The prefix that holds onnxruntime's include/ and lib/")
if(NOT RETAPE_ONNXRUNTIME)
  return()
endif()

retape_add_program(bench_onnx EXCLUDE_FROM_ALL main.cpp)
target_include_directories(bench_onnx SYSTEM PRIVATE "${RETAPE_ONNXRUNTIME}/include/onnxruntime"
                           "${RETAPE_ONNXRUNTIME}/include/onnxruntime/core/session")
# onnxruntime needs the newer libstdc++ that lies beside it.
target_link_directories(bench_onnx PRIVATE "${RETAPE_ONNXRUNTIME}/lib")
target_link_libraries(bench_onnx PRIVATE retape::onnx retape_command_line onnxruntime)
