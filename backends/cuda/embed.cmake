# Writes each header to `output` as {"the name that it is included by", "its text"}. That happens
# when the project is configured, so that a linter finds the file without a build.
function(retape_embed output)
  set(entries "")
  foreach(header IN LISTS ARGN)
    file(READ "${header}" text)
    string(REGEX REPLACE "^.*/(contract|include|kernels)/" "" name "${header}")
    # NVRTC knows a header only by its whole name.
    if(name MATCHES "^(.*/)")
      string(REPLACE "#include \"" "#include \"${CMAKE_MATCH_1}" text "${text}")
    endif()
    string(APPEND entries "{\"${name}\", R\"header(${text})header\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "@entries@" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
endfunction()
