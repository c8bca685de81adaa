# Only host code is compiled here. The text of the kernels is embedded, for NVRTC.

file(GLOB device_headers CONFIGURE_DEPENDS
     kernels/*.h "${PROJECT_SOURCE_DIR}/ops/contract/retape/ctc/*.h"
     "${PROJECT_SOURCE_DIR}/ops/contract/retape/pointwise/*.h"
     "${PROJECT_SOURCE_DIR}/ops/contract/retape/sampling/*.h"
     "${PROJECT_SOURCE_DIR}/ops/contract/retape/ranges/*.h")
list(APPEND device_headers "${PROJECT_SOURCE_DIR}/core/include/retape/core/philox.h"
     "${PROJECT_SOURCE_DIR}/ops/contract/retape/linalg/determinant.h"
     "${PROJECT_SOURCE_DIR}/ops/contract/retape/pooling/windows.h"
     "${PROJECT_SOURCE_DIR}/ops/contract/retape/recurrence/cells.h"
     "${PROJECT_SOURCE_DIR}/ops/contract/retape/update/rules.h")
include(embed.cmake)
retape_embed(embedded_headers.inc ${device_headers})

retape_sources(sources src)
retape_add_plugin(retape_cuda_kernels ${sources})
retape_list_functions(retape_cuda_kernels install_functions.inc "install_[a-z0-9_]+" ${sources})
target_include_directories(retape_cuda_kernels PRIVATE src . "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(retape_cuda_kernels PRIVATE
  CUDA::cudart CUDA::nvrtc CUDA::cublasLt cuDNN::cuDNN)

retape_add_plugin(retape_cuda gate.cpp)
target_link_libraries(retape_cuda PRIVATE CUDA::cudart ${CMAKE_DL_LIBS})
add_dependencies(retape_cuda retape_cuda_kernels)
add_subdirectory(fft)
add_subdirectory(solver)

install(TARGETS retape_cuda retape_cuda_kernels
        LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT retape_cuda)
