# bench/run builds these by name. They stay out of the default target, since the peer compiles slowly.

set(RETAPE_PYTORCH "" CACHE PATH "The prefix that holds libtorch's include/ and lib/")

retape_add_program(bench_retape measure.cpp workloads.cpp)

find_package(Threads REQUIRED)
add_executable(bench_compare compare.cpp peak.cpp)
retape_defaults(bench_compare)
target_compile_options(bench_compare PRIVATE -O2 -ffp-contract=fast)
target_link_libraries(bench_compare PRIVATE fmt::fmt Threads::Threads)
set(programs bench_retape bench_compare)

if(RETAPE_PYTORCH)
  add_executable(bench_libtorch measure.cpp workloads.cpp)
  retape_defaults(bench_libtorch)
  target_compile_definitions(bench_libtorch PRIVATE BENCH_LIBTORCH)
  target_include_directories(bench_libtorch SYSTEM PRIVATE "${RETAPE_PYTORCH}/include"
                             "${RETAPE_PYTORCH}/include/torch/csrc/api/include")
  # libtorch needs the newer libstdc++ that lies beside it.
  target_link_directories(bench_libtorch PRIVATE "${RETAPE_PYTORCH}/lib")
  target_link_libraries(bench_libtorch PRIVATE torch_cpu c10)
  if(EXISTS "${RETAPE_PYTORCH}/lib/libtorch_cuda.so")
    # Nothing calls it by name; loading it registers its kernels.
    target_link_libraries(bench_libtorch PRIVATE -Wl,--no-as-needed torch_cuda c10_cuda)
  endif()
  set_target_properties(bench_libtorch PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  list(APPEND programs bench_libtorch)
endif()

set_target_properties(${programs} PROPERTIES
  EXCLUDE_FROM_ALL ON
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
