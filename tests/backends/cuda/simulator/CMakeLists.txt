# A machine with two cards, for the real plugin to run on: `bin/simulated COMMAND...`.

# Kernels are checked through GCC's instrumentation, whatever compiles the project.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(RETAPE_SIMULATOR_COMPILER "${CMAKE_CXX_COMPILER}")
else()
  find_program(RETAPE_SIMULATOR_COMPILER g++ REQUIRED)
endif()

retape_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}")
if(NOT TARGET retape_cuda_solver)
  list(FILTER sources EXCLUDE REGEX "/cusolver.cpp$")
endif()
if(NOT TARGET retape_cuda_fft)
  list(FILTER sources EXCLUDE REGEX "/cufft.cpp$")
endif()
add_library(retape_simulator MODULE ${sources})
retape_library_defaults(retape_simulator)
retape_unity_build(retape_simulator)
# A kernel's threads are fibres, whose switches of stack break sanitizers and shadow stacks.
target_compile_options(retape_simulator PRIVATE -O2 -fno-sanitize=all -fcf-protection=none)
target_link_options(retape_simulator PRIVATE -fno-sanitize=all)
# NVIDIA's libraries are opened on first use and not linked, since LD_PRELOAD would load them into
# every child process.
target_include_directories(retape_simulator SYSTEM PRIVATE
                           ${CUDAToolkit_INCLUDE_DIRS} "${cuDNN_INCLUDE_DIR}")
target_include_directories(retape_simulator PRIVATE "${PROJECT_SOURCE_DIR}/core/include")
target_link_libraries(retape_simulator PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(retape_simulator PRIVATE
  "HOST_COMPILER=\"${RETAPE_SIMULATOR_COMPILER}\""
  "PRELUDE=\"${CMAKE_CURRENT_SOURCE_DIR}/prelude.h\""
  "NVRTC_LIBRARY=\"$<TARGET_FILE:CUDA::nvrtc>\""
  "CUBLASLT_LIBRARY=\"$<TARGET_FILE:CUDA::cublasLt>\""
  "CUDNN_LIBRARY=\"${cuDNN_LIBRARY}\"")

if(TARGET retape_cuda_solver)
  target_include_directories(retape_simulator SYSTEM PRIVATE "${cuSOLVER_INCLUDE_DIR}")
  target_compile_definitions(retape_simulator PRIVATE "OPENBLAS_LIBRARY=\"${OpenBLAS_LIBRARY}\"")
endif()
if(TARGET retape_cuda_fft)
  target_include_directories(retape_simulator SYSTEM PRIVATE "${cuFFT_INCLUDE_DIR}")
endif()

# These files decide how a kernel is compiled, but the plugin's cache key does not cover them. So
# the cache's folder is named after their digest.
set(cache_name "")
foreach(file interface.h prelude.h nvrtc.cpp)
  file(SHA1 "${CMAKE_CURRENT_SOURCE_DIR}/${file}" digest)
  string(SHA1 cache_name "${cache_name}${digest}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
string(SUBSTRING "${cache_name}" 0 8 cache_name)

file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/bin/simulated"
     CONTENT "#!/bin/sh
# Runs a command on two simulated CUDA cards, each of RETAPE_SIMULATOR_MIB (2048) MiB.
export LD_PRELOAD=\"$<TARGET_FILE:retape_simulator>\${LD_PRELOAD:+:$LD_PRELOAD}\"
export RETAPE_KERNEL_CACHE=\"\${RETAPE_KERNEL_CACHE:-${PROJECT_BINARY_DIR}/simulated-kernels/${cache_name}}\"
export ASAN_OPTIONS=\"verify_asan_link_order=0\${ASAN_OPTIONS:+:$ASAN_OPTIONS}\"
exec \"$@\"
"
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                      WORLD_READ WORLD_EXECUTE)
