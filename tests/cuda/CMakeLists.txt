if(NOT TARGET retape_cuda)
  return()
endif()

add_subdirectory(simulator)
