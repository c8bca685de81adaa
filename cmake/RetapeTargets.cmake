# How every target of the project is compiled.

# Packed relocations make a library a twentieth smaller. Only glibc 2.36 and later can load them.
include(CheckCXXSourceCompiles)
include(CheckLinkerFlag)
check_linker_flag(CXX LINKER:-z,pack-relative-relocs RETAPE_LINKER_PACKS_RELOCATIONS)
check_cxx_source_compiles([[
  #include <features.h>
  int main() { static_assert(__GLIBC_PREREQ(2, 36), ""); }
]] RETAPE_LOADER_UNPACKS_RELOCATIONS)

function(retape_defaults target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic
                         $<$<BOOL:${RETAPE_WARNINGS_AS_ERRORS}>:-Werror>)
endfunction()

# Hidden symbols and calls that bypass the PLT are a good part of a small op's time.
function(retape_library_defaults target)
  retape_defaults(${target})
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  # A project that names no build type would otherwise get kernels that are many times slower.
  target_compile_options(${target} PRIVATE -fno-plt -fno-semantic-interposition
                         $<$<OR:$<CONFIG:Release>,$<CONFIG:>>:-O2>)
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions LINKER:--as-needed
                      LINKER:--gc-sections)
  if(RETAPE_LINKER_PACKS_RELOCATIONS AND RETAPE_LOADER_UNPACKS_RELOCATIONS)
    target_link_options(${target} PRIVATE LINKER:-z,pack-relative-relocs)
  endif()
endfunction()

# The standard library's templates ignore -fvisibility=hidden.
function(retape_limit_exports target)
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${script}")
endfunction()

function(retape_sources variable folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS "${folder}/*.cpp")
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# Compiles a target's sources in one unit for each folder. A small file spends most of its time on
# the same headers as its neighbours. Unlike batches of a fixed size, folders stay the same when a
# file is added, so a private name only has to be unique in its own folder. Each further argument,
# such as "pooling+spatial", joins small folders into one unit.
function(retape_unity_build target)
  if(NOT RETAPE_UNITY_BUILD)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # g++ takes an included source for a header, whose classes should not hold private types.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "[.]cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    foreach(joined IN LISTS ARGN)
      if("+${joined}+" MATCHES "[+]${group}[+]")
        string(REGEX MATCH "^[^+]+" group "${joined}")
      endif()
    endforeach()
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Adds the folder `name` to libretape, on top of the layers in USES. UNITS are folders to join.
# FOR_SIZE names folders, or "." for all, that spend their time in the ops and kernels they
# call. They are optimised for size, which takes two fifths off their code and their build.
function(retape_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LINKS;UNITS;FOR_SIZE")
  set(folder "${PROJECT_SOURCE_DIR}/${name}")
  set(retape_layers ${retape_layers} ${name} PARENT_SCOPE)
  list(TRANSFORM layer_USES PREPEND retape_)

  retape_sources(sources "${folder}/src")
  set(targets retape_${name})
  if(layer_FOR_SIZE AND NOT layer_FOR_SIZE STREQUAL .)
    string(JOIN "|" pattern ${layer_FOR_SIZE})
    set(small_sources ${sources})
    list(FILTER small_sources INCLUDE REGEX "/(${pattern})/[^/]+$")
    list(REMOVE_ITEM sources ${small_sources})
    add_library(retape_${name}_small OBJECT ${small_sources})
    list(APPEND targets retape_${name}_small)
  endif()
  add_library(retape_${name} OBJECT ${sources})

  foreach(target IN LISTS targets)
    retape_library_defaults(${target})
    retape_unity_build(${target} ${layer_UNITS})
    target_include_directories(${target} PUBLIC "${folder}/include" PRIVATE "${folder}/src")
    target_link_libraries(${target} PUBLIC ${layer_USES} PRIVATE fmt::fmt ${layer_LINKS})
    target_sources(retape PRIVATE $<TARGET_OBJECTS:${target}>)
  endforeach()
  if(layer_FOR_SIZE)
    list(GET targets -1 small)
    target_compile_options(${small} PRIVATE $<$<CONFIG:Release>:-Os>)
  endif()
  target_include_directories(retape INTERFACE "$<BUILD_INTERFACE:${folder}/include>")
endfunction()

# A plugin links libretape but sees only the contract's headers.
function(retape_add_plugin target)
  add_library(${target} MODULE ${ARGN})
  retape_library_defaults(${target})
  retape_limit_exports(${target})
  retape_unity_build(${target})
  target_link_libraries(${target} PRIVATE retape_contract $<TARGET_LINKER_FILE:retape>)
  add_dependencies(${target} retape)
  # CMake would pad a build's own path with an empty entry, which stands for the working directory.
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
endfunction()

# Makes a failed `new` in a shared library of ours throw OutOfMemory.
function(retape_wrap_new target)
  get_target_property(type ${target} TYPE)
  if(type MATCHES "SHARED|MODULE")
    target_link_options(${target} PRIVATE LINKER:--wrap=_Znwm,--wrap=_Znam)
    if(NOT target STREQUAL retape)
      target_sources(${target} PRIVATE "${PROJECT_SOURCE_DIR}/core/src/platform/wrapped_new.cpp")
    endif()
  endif()
endfunction()

# A program of the project's own.
function(retape_add_program target)
  add_executable(${target} ${ARGN})
  retape_defaults(${target})
  retape_unity_build(${target})
  target_link_libraries(${target} PRIVATE retape::retape)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
endfunction()
