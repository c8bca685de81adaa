# Only host code is compiled here. The text of the kernels is embedded, for NVRTC.

file(GLOB device_headers CONFIGURE_DEPENDS
     kernels/*.h "${PROJECT_SOURCE_DIR}/ops/contract/retape/pointwise/*.h")
list(APPEND device_headers "${PROJECT_SOURCE_DIR}/core/include/retape/core/philox.h")
add_custom_command(
  OUTPUT embedded_headers.inc
  COMMAND "${CMAKE_COMMAND}" "-DHEADERS=${device_headers}" -DOUTPUT=embedded_headers.inc
          -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake"
  DEPENDS embed.cmake ${device_headers}
  VERBATIM)

retape_sources(sources src)
retape_add_plugin(retape_cuda_kernels ${sources} embedded_headers.inc)
target_include_directories(retape_cuda_kernels PRIVATE src . "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(retape_cuda_kernels PRIVATE
  CUDA::cudart CUDA::nvrtc CUDA::cublasLt cuDNN::cuDNN)

retape_add_plugin(retape_cuda gate.cpp)
target_link_libraries(retape_cuda PRIVATE CUDA::cudart ${CMAKE_DL_LIBS})
add_dependencies(retape_cuda retape_cuda_kernels)

install(TARGETS retape_cuda retape_cuda_kernels LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
