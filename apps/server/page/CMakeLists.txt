# lw_page: this folder's files and the system's marked, behind files.h.
find_file(LW_MARKED NAMES marked.umd.min.js marked.umd.js marked.min.js
  PATHS /usr/share/javascript/marked /usr/lib/node_modules/marked/lib /usr/local/lib/node_modules/marked/lib
  NO_CMAKE_FIND_ROOT_PATH DOC "marked, which parses Markdown for the chat page")
if(NOT LW_MARKED)
  message(FATAL_ERROR "The chat page needs marked. Run scripts/packages.sh build, or set LW_MARKED")
endif()

file(GLOB names RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.css *.html *.js *.svg)
list(JOIN names "," joined)
add_custom_command(
  OUTPUT files.c
  COMMAND ${CMAKE_COMMAND} -DNAMES=${joined} -DMARKED=${LW_MARKED} -DOUTPUT=files.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${names} ${LW_MARKED}
  VERBATIM)

add_library(lw_page STATIC ${CMAKE_CURRENT_BINARY_DIR}/files.c)
target_include_directories(lw_page PRIVATE ..)
