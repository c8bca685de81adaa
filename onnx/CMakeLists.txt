# retape::onnx is a library of its own, so that other programs neither build nor load it.

retape_sources(sources src)
if(RETAPE_STATIC)
  add_library(retape_onnx STATIC ${sources})
else()
  add_library(retape_onnx SHARED ${sources})
  retape_limit_exports(retape_onnx)
endif()
add_library(retape::onnx ALIAS retape_onnx)
retape_library_defaults(retape_onnx)
retape_unity_build(retape_onnx)
retape_wrap_new(retape_onnx)
set_target_properties(retape_onnx PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION 0 EXPORT_NAME onnx INSTALL_RPATH "$ORIGIN")
# It spends its time in the ops that it calls.
target_compile_options(retape_onnx PRIVATE $<$<CONFIG:Release>:-Os>)
target_include_directories(retape_onnx PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
                           PRIVATE src)
target_link_libraries(retape_onnx PUBLIC retape_with_plugins
                      PRIVATE $<BUILD_INTERFACE:Protozero::Protozero>)
retape_list_functions(retape_onnx operator_functions.inc "add_[a-z_]+_operators" ${sources})
retape_list_functions(retape_onnx translation_functions.inc "add_[a-z_]+_translations" ${sources})

# Inside another project, it is built only for a target that links it.
if(NOT RETAPE_INSTALL_HEADERS)
  set_target_properties(retape_onnx PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
