# The NCCL plugin on two simulated cards, with a stand-in for NCCL; with RETAPE_TEST_ON_GPU,
# on two real ones.

if(NOT TARGET retape_nccl OR NOT MPIEXEC_EXECUTABLE)
  return()
endif()

add_dependencies(distributed_tests retape_cuda retape_nccl)
set(job "${PROJECT_SOURCE_DIR}/tests/distributed/launch" 2)
set(case $<TARGET_FILE:distributed_tests> --no-skip "--test-case=on cards")
if(RETAPE_TEST_ON_GPU)
  add_ranks_test(nccl ${job} ${case})
  return()
endif()

add_library(nccl_stand_in SHARED EXCLUDE_FROM_ALL stand_in.cpp)
retape_defaults(nccl_stand_in)
set_target_properties(nccl_stand_in PROPERTIES OUTPUT_NAME nccl SOVERSION 2)
target_include_directories(nccl_stand_in SYSTEM PRIVATE "${NCCL_INCLUDE_DIR}")
target_compile_definitions(nccl_stand_in PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_link_libraries(nccl_stand_in PRIVATE CUDA::cudart MPI::MPI_CXX)

add_dependencies(simulated_card nccl_stand_in distributed_tests)

add_test(NAME distributed.nccl CONFIGURATIONS simulated
         COMMAND env "MPIRUN=${MPIEXEC_EXECUTABLE}"
                 "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:nccl_stand_in>"
                 ${job} "${PROJECT_BINARY_DIR}/bin/simulated" ${case})
set_tests_properties(distributed.nccl PROPERTIES
  LABELS cuda TIMEOUT 900 FAIL_REGULAR_EXPRESSION "test cases: +0 ")
