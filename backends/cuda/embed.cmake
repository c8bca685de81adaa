# Writes each of HEADERS to OUTPUT as {"the name that it is included by", "its text"}.

set(entries "")
foreach(header IN LISTS HEADERS)
  file(READ "${header}" text)
  string(REGEX REPLACE "^.*/(contract|include|kernels)/" "" name "${header}")
  string(APPEND entries "{\"${name}\", R\"header(${text})header\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "${entries}")
