# Builds on its own against an installed retape:
#
#     cmake -S examples/custom_backend -B build/backend -DCMAKE_PREFIX_PATH=<prefix>
#     cmake --build build/backend
#     RETAPE_BACKEND_PATH=$PWD/build/backend my_program   # which uses the device "external"

cmake_minimum_required(VERSION 3.22)
project(custom_backend LANGUAGES CXX)

if(NOT TARGET retape::contract)
  find_package(retape REQUIRED)
endif()

add_library(retape_external MODULE plugin.cpp)
target_link_libraries(retape_external PRIVATE retape::retape retape::contract)
set_target_properties(retape_external PROPERTIES CXX_VISIBILITY_PRESET hidden)
