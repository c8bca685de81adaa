# Each folder is one program of the same name.
foreach(example IN ITEMS fashion_mnist)
  retape_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}/${example}")
  retape_add_program(${example} ${sources})
endforeach()

add_subdirectory(custom_backend)
if(TARGET retape_cuda)
  add_subdirectory(custom_kernel)
endif()
