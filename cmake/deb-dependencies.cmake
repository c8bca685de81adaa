# Run by cpack. Packages change names between releases, so dpkg is asked for them.

if(CPACK_GENERATOR STREQUAL "DEB")
  set(packages "")
  foreach(file IN LISTS CPACK_RETAPE_NEEDED_FILES)
    get_filename_component(file "${file}" REALPATH)
    execute_process(COMMAND dpkg-query --search "${file}" OUTPUT_VARIABLE owner)
    if(NOT owner MATCHES "^([^:]+):")
      message(FATAL_ERROR "The .deb would need ${file}, which no package holds")
    endif()
    list(APPEND packages "${CMAKE_MATCH_1}")
  endforeach()
  list(JOIN packages ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
endif()
