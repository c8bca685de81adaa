retape_add_plugin(retape_nccl plugin.cpp)
target_link_libraries(retape_nccl PRIVATE NCCL::NCCL CUDA::cudart)
# Without a card this is never loaded, so the linker has to find a missing function.
target_link_options(retape_nccl PRIVATE LINKER:--no-undefined)

install(TARGETS retape_nccl LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT retape_nccl
        OPTIONAL)
