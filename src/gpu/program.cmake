# The two steps of lw_add_gpu_program().
#   -DFILES=a,b -DROOT=src -DSOURCE=all.cl             joins files into the one text that both compilers get
#   -DNAME=x -DSOURCE=all.cl [-DBINARY=x.fatbin] -DOUTPUT=x.c   embeds that text, and what nvcc made of it
if(FILES)
  string(REPLACE "," ";" files "${FILES}")
  foreach(file IN LISTS files)
    file(READ "${ROOT}/${file}" text)
    string(REGEX REPLACE "#include [^\n]*" "" text "${text}")
    string(APPEND joined "#line 1 \"${file}\"\n${text}")
  endforeach()
  file(WRITE "${SOURCE}" "${joined}")
  return()
endif()

function(array_of out name file)
  file(READ "${file}" digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  set(${out} "static _Alignas(16) const unsigned char ${name}[] = {${bytes}0};\n" PARENT_SCOPE)
endfunction()

array_of(source source "${SOURCE}")
set(binary "#define binary NULL\n")
if(BINARY)
  array_of(binary binary "${BINARY}")
endif()
file(WRITE "${OUTPUT}" "#include \"gpu/runtime/device.h\"\n${source}${binary}"
     "const lw_gpu_program ${NAME} = {(const char *)source, binary};\n")
