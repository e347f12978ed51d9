# cmake -DNAMES=a.html,b.js -DMARKED=FILE -DOUTPUT=files.c -P embed.cmake
# Writes this folder's files, and FILE as marked.js, as the table of files.h.
set(type.css "text/css; charset=utf-8")
set(type.html "text/html; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.svg "image/svg+xml")

string(REPLACE "," ";" names "${NAMES},marked.js")
list(LENGTH names count)
foreach(name IN LISTS names)
  get_filename_component(extension ${name} LAST_EXT)
  string(MAKE_C_IDENTIFIER ${name} array)
  set(path "${CMAKE_CURRENT_LIST_DIR}/${name}")
  if(name STREQUAL "marked.js")
    set(path "${MARKED}")
  endif()
  file(READ "${path}" digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  string(APPEND arrays "static const unsigned char ${array}[] = {${bytes}};\n")
  string(APPEND rows "    {\"/${name}\", \"${type${extension}}\", ${array}, sizeof ${array}},\n")
endforeach()

file(WRITE "${OUTPUT}" "#include \"page/files.h\"

${arrays}
const server_page_file server_page_files[] = {
${rows}};
const size_t server_page_file_count = ${count};
")
