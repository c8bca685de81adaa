find_package(cuSOLVER QUIET)
if(NOT cuSOLVER_FOUND)
  message(STATUS "The CUDA plugin's linear algebra is limited: cuSOLVER was not found")
  return()
endif()

retape_add_plugin(retape_cuda_solver solver.cpp)
target_include_directories(retape_cuda_solver PRIVATE ../src)
target_link_libraries(retape_cuda_solver PRIVATE CUDA::cudart cuSOLVER::cuSOLVER)
add_dependencies(retape_cuda retape_cuda_solver)

install(TARGETS retape_cuda_solver
        LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT retape_cuda)
