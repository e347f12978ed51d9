lw_add_layer(base
  SOURCES api.c arena.c array.c c_locale.c cgroup.c error.c fair_lock.c file.c machine.c memory.c nearest.c observer.c
          procfs.c select.c store.c thread_pool.c utf8.c wait.c wording.c
  USES Threads::Threads m ${CMAKE_DL_LIBS})
target_compile_definitions(lw_base PRIVATE LW_VERSION="${PROJECT_VERSION}")
