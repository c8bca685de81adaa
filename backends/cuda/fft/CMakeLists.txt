find_package(cuFFT QUIET)
if(NOT cuFFT_FOUND)
  message(STATUS "The CUDA plugin has no Fourier transforms: cuFFT was not found")
  return()
endif()

retape_add_plugin(retape_cuda_fft fft.cpp)
target_link_libraries(retape_cuda_fft PRIVATE CUDA::cudart cuFFT::cuFFT)
add_dependencies(retape_cuda retape_cuda_fft)

install(TARGETS retape_cuda_fft
        LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT retape_cuda)
