# liblongwave: the layers with public functions, and whatever they use of the others.
set(public_layers lw_base lw_textfile lw_tokenizer lw_grammar lw_field lw_model lw_device lw_load lw_stream lw_chat)
list(TRANSFORM public_layers REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE public_objects)

add_library(longwave_shared SHARED ${public_objects})
target_link_libraries(longwave_shared PRIVATE ${public_layers})
target_include_directories(longwave_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# The interface only ever grows, so the soname never changes.
set_target_properties(longwave_shared PROPERTIES OUTPUT_NAME longwave SOVERSION 1)

if(NOT LW_INSTALL)
  return()
endif()

# Sorts all that the public layers use into our own archives and the linker's flags for the system's libraries.
set(archives "")
set(LW_SYSTEM_LIBRARIES "")
set(pending ${public_layers})
while(pending)
  list(POP_FRONT pending used)
  if(used MATCHES "^PkgConfig::(.+)")
    list(APPEND LW_SYSTEM_LIBRARIES ${${CMAKE_MATCH_1}_LDFLAGS})
  elseif(used STREQUAL "Threads::Threads")
    list(APPEND LW_SYSTEM_LIBRARIES -pthread)
  elseif(NOT TARGET ${used})
    list(APPEND LW_SYSTEM_LIBRARIES -l${used})
  elseif(NOT used IN_LIST archives)
    list(APPEND archives ${used})
    get_property(more TARGET ${used} PROPERTY LINK_LIBRARIES)
    list(APPEND pending ${more})
  endif()
endwhile()
list(REMOVE_DUPLICATES LW_SYSTEM_LIBRARIES)
foreach(folder IN LISTS CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
  list(REMOVE_ITEM LW_SYSTEM_LIBRARIES -L${folder})
endforeach()

# The static library is one object, in which all but the public functions are local and so clash with nothing.
list(TRANSFORM archives REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archive_files)
add_custom_command(
  OUTPUT longwave.o
  COMMAND ${CMAKE_LINKER} -r -o longwave.o ${public_objects} --start-group ${archive_files} --end-group
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden longwave.o
  DEPENDS ${archives}
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(longwave_static STATIC ${PROJECT_BINARY_DIR}/longwave.o)
target_link_libraries(longwave_static INTERFACE ${LW_SYSTEM_LIBRARIES})
target_include_directories(longwave_static INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(longwave_static PROPERTIES OUTPUT_NAME longwave LINKER_LANGUAGE C)
