lw_add_layer(attention SOURCES carried.c cells.c engine.c fold.c plan.c read.c rope.c scan.c settle.c share.c sight.c
             state.c USES lw_kernels)
if(TARGET lw_archive)
  lw_add_layer(stored SOURCES stored.c USES lw_attention lw_archive)
endif()
