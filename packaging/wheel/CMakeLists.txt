# What make_wheel.py takes from a build, so that a wheel compiles nothing twice.
# The program is linked once more, without MPI, which works only with the mpirun of its own machine.
add_executable(wheel_program EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/apps/cli/main.c)
target_link_libraries(wheel_program PRIVATE lw_commands)
if(TARGET lw_cluster_alone)
  target_link_libraries(wheel_program PRIVATE lw_cluster_alone) # as an object, it goes before lw_cluster's archive
  target_link_options(wheel_program PRIVATE LINKER:--as-needed)
endif()
set_target_properties(wheel_program PROPERTIES OUTPUT_NAME longwave)
add_dependencies(wheel_program longwave_python)

install(TARGETS wheel_program longwave_python DESTINATION longwave COMPONENT wheel EXCLUDE_FROM_ALL)
