set(theirs layout.h tile.h items.cl angles.cl tile.cl)
set(ours arguments.h packets.h grid.cl matmul.cl channels.cl swirl.cl codec.cl packets.cl)
list(TRANSFORM theirs PREPEND gpu/operators/)
list(TRANSFORM ours PREPEND gpu/field/)
lw_add_gpu_program(lw_field_program FILES ${theirs} ${ours})
lw_add_layer(gpu_field SOURCES channels.c codec.c grid.c matmul.c rectifier.c swirl.c
             USES lw_field lw_device lw_field_program)
