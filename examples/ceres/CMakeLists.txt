# Builds on its own against an installed retape:
#
#     cmake -S examples/ceres -B build/ceres -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH=<prefix>
#     cmake --build build/ceres
#     build/ceres/ceres_fit

cmake_minimum_required(VERSION 3.22)
project(ceres_fit LANGUAGES CXX)

if(NOT TARGET retape::retape)
  find_package(retape REQUIRED)
endif()
if(NOT TARGET Ceres::ceres)
  find_package(Ceres 2 REQUIRED)
endif()

add_executable(ceres_fit main.cpp)
target_link_libraries(ceres_fit PRIVATE retape::retape Ceres::ceres)
