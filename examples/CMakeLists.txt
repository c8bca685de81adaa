retape_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}/common")
add_library(example_common STATIC ${sources})
retape_defaults(example_common)
target_include_directories(example_common PUBLIC .)
target_link_libraries(example_common PUBLIC retape::retape)

# Each folder is one program of the same name.
foreach(example IN ITEMS char_gpt custom_op fashion_mnist gpt2 lstm pinn resnet resnet18 tabular vae)
  retape_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}/${example}")
  retape_add_program(${example} ${sources})
  target_link_libraries(${example} PRIVATE example_common)
endforeach()
target_link_libraries(vae PRIVATE ZLIB::ZLIB)

add_subdirectory(custom_backend)
if(TARGET retape_cuda)
  add_subdirectory(custom_kernel)
endif()
