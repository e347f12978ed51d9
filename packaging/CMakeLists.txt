# What `cmake --install` copies. No file names its prefix, so the whole tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# For a library, such as an MPI, that lies where the loader does not look.
set_target_properties(longwave longwave_shared PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(longwave_shared PROPERTIES EXPORT_NAME longwave)
set_target_properties(longwave_static PROPERTIES EXPORT_NAME static)

install(TARGETS longwave)
install(TARGETS longwave_shared longwave_static EXPORT libraries INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/longwave TYPE INCLUDE FILES_MATCHING PATTERN *.h)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)

set(folder ${CMAKE_INSTALL_LIBDIR}/cmake/longwave)
write_basic_package_version_file(longwave-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT libraries NAMESPACE longwave:: FILE longwave-targets.cmake DESTINATION ${folder})
install(FILES longwave-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/longwave-config-version.cmake DESTINATION ${folder})

# The system's libraries are given as flags. As Requires.private, the shared library's users would need them too.
function(install_pc name libraries private_libraries)
  file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(longwave.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

list(JOIN LW_SYSTEM_LIBRARIES " " system_libraries)
install_pc(longwave -llongwave "${system_libraries}")
install_pc(longwave-static "-l:liblongwave.a ${system_libraries}" "")

if(TARGET manual)
  set(made ${PROJECT_BINARY_DIR}/apps/manual)
  set(data ${CMAKE_INSTALL_DATADIR})
  install(FILES ${made}/longwave.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${made}/longwave.bash DESTINATION ${data}/bash-completion/completions RENAME longwave)
  install(FILES ${made}/longwave.zsh DESTINATION ${data}/zsh/site-functions RENAME _longwave)
  install(FILES ${made}/longwave.fish DESTINATION ${data}/fish/vendor_completions.d)
endif()

add_subdirectory(wheel)
include(deb.cmake)
