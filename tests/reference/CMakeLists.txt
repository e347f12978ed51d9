add_executable(print_rope print_rope.c)
target_link_libraries(print_rope PRIVATE lw_model_files)
