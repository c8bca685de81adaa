# Lets cpack make a .deb of the library, the CPU plugin and the headers. The CUDA plugin is left
# out, since NVIDIA's libraries need not come from a package, and so is the MPI plugin, which would
# bring Open MPI to every user.

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_CONTACT "The retape authors")
set(CPACK_PACKAGE_DESCRIPTION "A C++20 tensor library with PyTorch's semantics, and its headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_COMPONENTS_ALL retape_runtime retape_development)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

# cpack can write this itself, but then warns that the plugin has no version in its name.
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${PROJECT_BINARY_DIR}/shlibs")
file(WRITE "${PROJECT_BINARY_DIR}/shlibs" "libretape 0 retape (>= ${PROJECT_VERSION})\n"
     "libretape_onnx 0 retape (>= ${PROJECT_VERSION})\n")

# Files whose packages no link line names: fmt's headers, and the libraries opened on first use.
set(CPACK_RETAPE_NEEDED_FILES "${fmt_CONFIG}" "${OpenBLAS_LIBRARY}" "${LibZip_LIBRARY}"
    "${PNG_LIBRARY_RELEASE}" "${JPEG_LIBRARY_RELEASE}")
set(CPACK_PROJECT_CONFIG_FILE "${CMAKE_CURRENT_LIST_DIR}/deb-dependencies.cmake")
set(CPACK_VERBATIM_VARIABLES ON)

include(CPack)
