# Every rank runs the same cases, and they pass in a world of any size.
retape_add_program(distributed_tests main.cpp cards_test.cpp checkpoint_test.cpp
                   collectives_test.cpp compile_test.cpp data_parallel_test.cpp loader_test.cpp
                   ../support/check.cpp)
retape_add_program(distributed_job job.cpp)
foreach(program distributed_tests distributed_job)
  target_include_directories(${program} PRIVATE ..)
  target_compile_options(${program} PRIVATE -O0)
endforeach()
target_link_libraries(distributed_tests PRIVATE doctest::doctest)
target_compile_definitions(distributed_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

# add_ranks_test(NAME COMMAND...), where the command may start with settings for the environment.
function(add_ranks_test name)
  add_test(NAME distributed.${name} COMMAND env "MPIRUN=${MPIEXEC_EXECUTABLE}" ${ARGN})
  set_tests_properties(distributed.${name} PROPERTIES
    TIMEOUT 900 FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endfunction()

set(launch "${CMAKE_CURRENT_SOURCE_DIR}/launch")
set(job_test "${CMAKE_CURRENT_SOURCE_DIR}/job_test")
set(cases $<TARGET_FILE:distributed_tests>)

add_ranks_test(alone OMP_WAIT_POLICY=passive ${cases})
add_ranks_test(without_plugin "${job_test}" without_plugin $<TARGET_FILE:distributed_job>
               $<TARGET_FILE:retape>)
if(NOT TARGET retape_mpi OR NOT MPIEXEC_EXECUTABLE)
  return()
endif()
add_dependencies(distributed_tests retape_mpi)
add_dependencies(distributed_job retape_mpi)

foreach(ranks 2 3 4)
  add_ranks_test(${ranks}_ranks "${launch}" ${ranks} ${cases})
endforeach()
if(TARGET retape_external)
  add_dependencies(distributed_tests retape_external)
  add_ranks_test(external RETAPE_TEST_DEVICE=external
                 "RETAPE_BACKEND_PATH=$<TARGET_FILE_DIR:retape_external>" "${launch}" 2 ${cases})
endif()

foreach(case resume models throws caught returns killed stuck killed_saving)
  add_ranks_test(${case} "${job_test}" ${case} $<TARGET_FILE:distributed_job>)
endforeach()

retape_add_program(distributed_host host.cpp)
target_link_libraries(distributed_host PRIVATE MPI::MPI_CXX)
target_compile_definitions(distributed_host PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_compile_options(distributed_host PRIVATE -O0)
add_dependencies(distributed_host retape_mpi)
add_ranks_test(host "${job_test}" host $<TARGET_FILE:distributed_host>)

if(TARGET fashion_mnist)
  add_ranks_test(fashion_mnist "${PROJECT_SOURCE_DIR}/tests/examples/training_test"
                 $<TARGET_FILE:fashion_mnist> under_mpirun)
endif()
