# Installs the library, its plugins and the files behind find_package(retape).

include(CMakePackageConfigHelpers)

set(retape_package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/retape")

install(TARGETS retape retape_contract EXPORT retape-targets)
install(TARGETS retape_cpu LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/ops/contract/" TYPE INCLUDE)
install(EXPORT retape-targets NAMESPACE retape:: DESTINATION "${retape_package_folder}")

write_basic_package_version_file("${PROJECT_BINARY_DIR}/retape-config-version.cmake"
                                 COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_SOURCE_DIR}/cmake/retape-config.cmake"
              "${PROJECT_BINARY_DIR}/retape-config-version.cmake"
        DESTINATION "${retape_package_folder}")
