# The only code in the project that needs nvcc. Its PTX runs on any card from sm_75 on.
set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}")
set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real)
enable_language(CUDA)

add_executable(softshrink softshrink.cu)
target_link_libraries(softshrink PRIVATE retape::retape)
add_dependencies(softshrink retape_cpu retape_cuda)
# CMake before 3.25.2 does not know that nvcc has C++20.
target_compile_options(softshrink PRIVATE -std=c++20 "SHELL:-Werror cross-execution-space-call")
set_target_properties(softshrink PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
