# A wheel should not depend on the MPI of the machine that built it.
if(SKBUILD)
  set(usual OFF)
else()
  set(usual ON)
endif()
option(LW_MPI "Let ranks of an MPI job work together, if MPI is found" ${usual})
if(LW_MPI)
  find_package(MPI 3.0 QUIET COMPONENTS C)
endif()

lw_add_layer(cluster USES lw_load)
if(LW_MPI AND MPI_C_FOUND)
  target_sources(lw_cluster PRIVATE follower.c leader.c load.c orders.c pulse.c sum.c world.c)
  target_link_libraries(lw_cluster PRIVATE MPI::MPI_C)
  add_library(lw_cluster_alone OBJECT EXCLUDE_FROM_ALL alone.c) # so that the linters see it
  target_link_libraries(lw_cluster_alone PRIVATE lw_base)
else()
  target_sources(lw_cluster PRIVATE alone.c)
endif()

lw_add_layer(governor SOURCES child.c governor.c supervisor.c worker.c USES lw_base)
