# A project that builds its own fmt and exports a library on top of retape. CMake refuses a wrong
# arrangement of these when it generates the build, so the sources can be empty.
cmake_minimum_required(VERSION 3.22)
project(framework LANGUAGES CXX)
file(TOUCH "${PROJECT_BINARY_DIR}/own_fmt.cpp" "${PROJECT_BINARY_DIR}/framework.cpp")

add_library(fmt STATIC "${PROJECT_BINARY_DIR}/own_fmt.cpp")
add_library(fmt::fmt ALIAS fmt)
add_subdirectory("${SUBDIRECTORY}" retape)

add_library(framework STATIC "${PROJECT_BINARY_DIR}/framework.cpp")
target_link_libraries(framework PUBLIC retape::retape)

if(RETAPE_INSTALL_HEADERS)
  install(TARGETS framework fmt EXPORT framework)
  install(EXPORT framework DESTINATION lib/cmake/framework)
endif()
