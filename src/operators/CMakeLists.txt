lw_add_layer(operators
  SOURCES glu.c rectify.c team.c torus_rope.c view.c wave.c taylor/chunk.c taylor/pass.c taylor/taylor.c
  USES lw_attention)
