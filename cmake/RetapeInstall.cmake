# Installs the library, and the files behind find_package(retape) and pkg-config.

install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/retape" RENAME copyright
        COMPONENT retape_runtime)
if(NOT RETAPE_INSTALL_HEADERS)
  if(NOT RETAPE_STATIC)
    install(TARGETS retape LIBRARY COMPONENT retape_runtime NAMELINK_SKIP)
    if(TARGET retape_onnx)
      install(TARGETS retape_onnx OPTIONAL LIBRARY COMPONENT retape_runtime NAMELINK_SKIP)
    endif()
  endif()
  return()
endif()

include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/retape")
set(development COMPONENT retape_development)

set(libraries retape)
set(header_owners ${retape_layers})
if(TARGET retape_onnx)
  list(APPEND libraries retape_onnx)
  list(APPEND header_owners onnx)
endif()
install(TARGETS ${libraries} retape_contract EXPORT retape-targets
        LIBRARY COMPONENT retape_runtime NAMELINK_COMPONENT retape_development
        ARCHIVE ${development})
# A library that an enclosing project exports names this one.
install(TARGETS retape_with_plugins EXPORT retape-targets)
list(TRANSFORM header_owners APPEND /include OUTPUT_VARIABLE header_folders)
foreach(folder IN LISTS header_folders ITEMS include ops/contract)
  install(DIRECTORY "${folder}/" TYPE INCLUDE ${development})
endforeach()
install(EXPORT retape-targets NAMESPACE retape:: DESTINATION "${package_folder}" ${development})

# Whoever links the archive must find and link what the shared library keeps to itself.
set(static_packages "")
set(static_libraries "")
if(RETAPE_STATIC)
  set(static_packages oneDNN SLEEF)
  if(Libbacktrace_FOUND)
    list(APPEND static_packages Libbacktrace)
  endif()
  foreach(package IN LISTS static_packages)
    install(FILES cmake/Find${package}.cmake DESTINATION "${package_folder}" ${development})
    string(APPEND static_libraries " ${${package}_LIBRARY}")
  endforeach()
  string(JOIN " " static_libraries
         "${static_libraries}" ${ZLIB_LIBRARIES} ${OpenMP_CXX_LIBRARIES} -l${CMAKE_DL_LIBS})
endif()

configure_file(cmake/retape-config.cmake.in retape-config.cmake @ONLY)
write_basic_package_version_file(retape-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/retape-config.cmake"
              "${PROJECT_BINARY_DIR}/retape-config-version.cmake"
        DESTINATION "${package_folder}" ${development})

file(RELATIVE_PATH headers_from_libraries
     "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(TRANSFORM libraries REPLACE _ -)
foreach(library IN LISTS libraries)
  configure_file(cmake/${library}.pc.in ${library}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${library}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig"
          ${development})
endforeach()
