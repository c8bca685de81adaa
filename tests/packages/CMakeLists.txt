# retape as other projects get it. The tests that build it again run only in the preset `packages`.

function(add_package_test name)
  add_test(NAME packages.${name} ${ARGN})
  set_tests_properties(packages.${name} PROPERTIES ENVIRONMENT
    "CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endfunction()

function(add_way_test way)
  add_package_test(${way} ${ARGN}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/package_test" ${way} "${PROJECT_BINARY_DIR}")
endfunction()

# The tests build their own copies; this one gives editors and clang-tidy the flags.
retape_add_program(tour EXCLUDE_FROM_ALL consumer/tour.cpp)
retape_add_program(exchange EXCLUDE_FROM_ALL consumer/exchange/main.cpp)
target_link_libraries(exchange PRIVATE retape::onnx)

add_way_test(find_package)
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  add_way_test(pkg_config)
endif()
if(RETAPE_STATIC)
  return()
endif()

set(libraries retape retape_onnx retape_cpu)
foreach(plugin retape_cuda retape_cuda_kernels retape_cuda_solver retape_cuda_fft retape_mpi retape_nccl)
  if(TARGET ${plugin})
    list(APPEND libraries ${plugin})
  endif()
endforeach()
list(TRANSFORM libraries REPLACE ".+" "$<TARGET_FILE:\\0>")
add_package_test(exports
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/exports_test" "${CMAKE_NM}" ${libraries})

foreach(way add_subdirectory framework fetch_content deb)
  add_way_test(${way} CONFIGURATIONS packages)
endforeach()
add_package_test(wheel CONFIGURATIONS packages
  COMMAND "${PROJECT_SOURCE_DIR}/tests/python/install_test" python3)
