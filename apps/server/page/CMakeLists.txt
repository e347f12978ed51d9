# lw_page: this folder's files, behind files.h.
file(GLOB names RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.css *.html *.js *.svg)
list(JOIN names "," joined)
add_custom_command(
  OUTPUT files.c
  COMMAND ${CMAKE_COMMAND} -DNAMES=${joined} -DOUTPUT=files.c -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${names}
  VERBATIM)

add_library(lw_page STATIC ${CMAKE_CURRENT_BINARY_DIR}/files.c)
target_include_directories(lw_page PRIVATE ..)
