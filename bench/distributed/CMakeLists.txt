retape_add_program(bench_ranks EXCLUDE_FROM_ALL ranks.cpp)
if(TARGET retape_mpi)
  add_dependencies(bench_ranks retape_mpi)
endif()
