lw_add_layer(base SOURCES api.c array.c c_locale.c cgroup.c error.c file.c machine.c memory.c pool.c procfs.c select.c
             turns.c wait.c USES Threads::Threads m)
target_compile_definitions(lw_base PRIVATE LW_VERSION="${PROJECT_VERSION}")
