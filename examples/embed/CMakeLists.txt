# Builds on its own against an installed retape:
#
#     cmake -S examples/embed -B build/embed -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH=<prefix>
#     cmake --build build/embed
#     build/embed/embed

cmake_minimum_required(VERSION 3.22)
project(embed LANGUAGES CXX)

if(NOT TARGET retape::retape)
  find_package(retape REQUIRED)
endif()
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(OpenMP REQUIRED)
find_package(Threads REQUIRED)

add_executable(embed main.cpp)
target_link_libraries(embed PRIVATE retape::retape Eigen3::Eigen OpenMP::OpenMP_CXX Threads::Threads)
