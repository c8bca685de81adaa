# NVRTC has no standard headers, so the text that it will be given must need none.
add_test(NAME contract.stands_alone
         COMMAND "${CMAKE_CXX_COMPILER}" -std=c++20 -nostdinc -fsyntax-only
                 "-I${PROJECT_SOURCE_DIR}/ops/contract" "-I${PROJECT_SOURCE_DIR}/core/include"
                 "${CMAKE_CURRENT_SOURCE_DIR}/stands_alone.cpp")

# Sanitizers and unoptimised builds emit shared helpers that an optimised build inlines.
foreach(isa avx2 avx512)
  if(TARGET retape_cpu_${isa} AND CMAKE_BUILD_TYPE STREQUAL "Release")
    add_test(NAME contract.${isa}_code_is_private
             COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/isa_symbols_test" "${CMAKE_NM}" ${isa}
                     $<TARGET_OBJECTS:retape_cpu_${isa}>
             COMMAND_EXPAND_LISTS)
  endif()
endforeach()

foreach(plugin cpu cuda_kernels cuda_solver cuda_fft external)
  if(TARGET retape_${plugin} AND NOT RETAPE_STATIC)
    add_test(NAME contract.${plugin}_calls_no_ops
             COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/no_ops_test" "${CMAKE_NM}"
                     $<TARGET_FILE:retape_${plugin}>
                     $<TARGET_OBJECTS:retape_ops> $<TARGET_OBJECTS:retape_ops_small>
                     $<TARGET_OBJECTS:retape_autograd>
             COMMAND_EXPAND_LISTS)
  endif()
endforeach()
