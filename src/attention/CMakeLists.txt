lw_add_layer(attention
  SOURCES delta.c engine.c flat_state.c rope.c state.c fold/cells.c fold/fold.c fold/plan.c fold/settle.c fold/share.c
          read/read.c read/scan.c read/visible.c
  USES lw_kernels)
if(TARGET lw_archive)
  lw_add_layer(stored SOURCES stored.c USES lw_attention lw_archive)
endif()
