# Writes each of HEADERS to OUTPUT as {"the name that it is included by", "its text"}.

set(entries "")
foreach(header IN LISTS HEADERS)
  file(READ "${header}" text)
  string(REGEX REPLACE "^.*/(contract|include|kernels)/" "" name "${header}")
  # NVRTC knows a header only by its whole name.
  if(name MATCHES "^(.*/)")
    string(REPLACE "#include \"" "#include \"${CMAKE_MATCH_1}" text "${text}")
  endif()
  string(APPEND entries "{\"${name}\", R\"header(${text})header\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "${entries}")
