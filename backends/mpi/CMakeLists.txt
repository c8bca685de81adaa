retape_add_plugin(retape_mpi collectives.cpp plugin.cpp)
target_link_libraries(retape_mpi PRIVATE MPI::MPI_CXX)
# Not through FindMPI's own switch, which would reach an enclosing project by way of the cache.
target_compile_definitions(retape_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

install(TARGETS retape_mpi LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT retape_mpi
        OPTIONAL)
