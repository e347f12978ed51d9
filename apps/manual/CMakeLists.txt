# The files are written by a program that is built here, so this machine must be able to run it.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(WARNING "Building without the man page and shell completion: CMAKE_CROSSCOMPILING_EMULATOR is not set")
  return()
endif()

add_executable(print_tables main.c bash.c fish.c man.c words.c zsh.c)
target_link_libraries(print_tables PRIVATE lw_commands)

set(files longwave.1 longwave.bash longwave.fish longwave.zsh)
set(program ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:print_tables>)
foreach(file IN LISTS files)
  add_custom_command(
    OUTPUT ${file}
    COMMAND ${CMAKE_COMMAND} "-DPROGRAM=${program}" -DFILE=${file} -DVERSION=${PROJECT_VERSION}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/fill.cmake
    DEPENDS print_tables fill.cmake ${file}.in
    VERBATIM)
endforeach()
add_custom_target(manual ALL DEPENDS ${files})
