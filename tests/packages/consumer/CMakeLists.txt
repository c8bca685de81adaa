# A project outside retape, as a user would write it.
cmake_minimum_required(VERSION 3.22)
project(tour LANGUAGES CXX)
include(GNUInstallDirs)
enable_testing()

if(SUBDIRECTORY)
  add_subdirectory("${SUBDIRECTORY}" retape)
elseif(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(retape GIT_REPOSITORY "${GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(retape)
else()
  find_package(retape 0.1 REQUIRED)
endif()

add_executable(tour tour.cpp)
target_link_libraries(tour PRIVATE retape::retape)
set_target_properties(tour PROPERTIES INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
install(TARGETS tour)
target_compile_options(tour PRIVATE -Wall -Wextra -Wpedantic -Werror)
# An imported target's headers count as the system's, which would hide their warnings.
set_target_properties(tour PROPERTIES NO_SYSTEM_FROM_IMPORTED ON)

add_executable(exchange EXCLUDE_FROM_ALL exchange/main.cpp)
target_link_libraries(exchange PRIVATE retape::onnx)
