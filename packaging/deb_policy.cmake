# CPack runs this on the files that it is about to pack, to put them as Debian wants them.
set(usr ${CPACK_TEMPORARY_DIRECTORY}/ALL_COMPONENTS_IN_ONE/usr)

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(RENAME ${usr}/share/doc/longwave/LICENSE ${usr}/share/doc/longwave/copyright)
if(EXISTS /usr/share/doc/libjs-marked/copyright)
  file(READ /usr/share/doc/libjs-marked/copyright marked)
  file(APPEND ${usr}/share/doc/longwave/copyright "\n\nThe chat page holds marked, under these terms:\n\n${marked}")
endif()

# CPACK_STRIP_FILES passes over it.
file(GLOB_RECURSE archive ${usr}/liblongwave.a)
run(${CPACK_LW_STRIP} --strip-debug --enable-deterministic-archives ${archive})

if(EXISTS ${usr}/share/man)
  run(gzip -9 --no-name ${usr}/share/man/man1/longwave.1)
  file(RENAME ${usr}/share/zsh/site-functions ${usr}/share/zsh/vendor-completions)
endif()
