# bench/run builds these by name. They stay out of the default target, since the peer compiles slowly.

set(RETAPE_PYTORCH "" CACHE PATH "The prefix that holds libtorch's include/ and lib/")

# For simulator/counts.h.
set_property(SOURCE measure.cpp compare/options.cpp
             PROPERTY INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/tests/backends/cuda")

# Writes LIBRARY.flags, with which bench_compare compiles and links five_lines.cpp.
function(write_flags library)
  set(includes "$<TARGET_PROPERTY:bench_${library},INCLUDE_DIRECTORIES>")
  list(JOIN ARGN "\"\n\"" others)
  file(GENERATE OUTPUT ${library}.flags CONTENT "\"-I$<JOIN:${includes},\"\n\"-I>\"\n\"${others}\"\n")
endfunction()

retape_add_program(bench_retape measure.cpp workloads.cpp)
target_link_libraries(bench_retape PRIVATE retape_command_line)
write_flags(retape -L$<TARGET_FILE_DIR:retape> -Wl,-rpath,$<TARGET_FILE_DIR:retape> -lretape -lfmt)

find_package(Threads REQUIRED)
retape_sources(sources compare)
add_executable(bench_compare ${sources})
retape_defaults(bench_compare)
target_include_directories(bench_compare PRIVATE .)
target_compile_options(bench_compare PRIVATE -O1)
set_property(SOURCE compare/peak.cpp PROPERTY COMPILE_OPTIONS -O2 -ffp-contract=fast)
target_compile_definitions(bench_compare PRIVATE
  BENCH_SOURCE="${PROJECT_SOURCE_DIR}" BENCH_BUILD="${PROJECT_BINARY_DIR}"
  BENCH_PYTORCH="${RETAPE_PYTORCH}" BENCH_COMPILER="${CMAKE_CXX_COMPILER}")
target_link_libraries(bench_compare PRIVATE fmt::fmt Threads::Threads retape_command_line retape_svg)
# bench_compare compiles it by hand. The target gives the linter its flags.
retape_add_program(bench_five_lines five_lines.cpp)
retape_add_program(bench_growth growth.cpp)
target_link_libraries(bench_growth PRIVATE retape_command_line)
set(programs bench_retape bench_compare bench_five_lines bench_growth)

add_subdirectory(distributed)
if(TARGET retape_onnx)
  add_subdirectory(onnx)
endif()

if(RETAPE_PYTORCH)
  add_executable(bench_libtorch measure.cpp workloads.cpp)
  retape_defaults(bench_libtorch)
  target_compile_definitions(bench_libtorch PRIVATE BENCH_LIBTORCH)
  target_include_directories(bench_libtorch SYSTEM PRIVATE "${RETAPE_PYTORCH}/include"
                             "${RETAPE_PYTORCH}/include/torch/csrc/api/include")
  # libtorch needs the newer libstdc++ that lies beside it.
  target_link_directories(bench_libtorch PRIVATE "${RETAPE_PYTORCH}/lib")
  target_link_libraries(bench_libtorch PRIVATE retape_command_line torch_cpu c10)
  if(EXISTS "${RETAPE_PYTORCH}/lib/libtorch_cuda.so" AND TARGET CUDA::cudart)
    target_compile_definitions(bench_libtorch PRIVATE BENCH_LIBTORCH_CUDA)
    # libtorch finds NVIDIA's libraries when it is loaded, which the linker may not manage.
    target_link_libraries(bench_libtorch PRIVATE
      torch_cuda c10_cuda CUDA::cudart -Wl,--allow-shlib-undefined)
  endif()
  set_target_properties(bench_libtorch PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  write_flags(libtorch -DBENCH_LIBTORCH
              "-L${RETAPE_PYTORCH}/lib" "-Wl,-rpath,${RETAPE_PYTORCH}/lib" -ltorch_cpu -lc10)
  list(APPEND programs bench_libtorch)
endif()

set_target_properties(${programs} PROPERTIES
  EXCLUDE_FROM_ALL ON
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
