lw_add_layer(field
  SOURCES codec.c grid.c packets.c rectifier.c sines.c skew.c smooth.c splat.c swirl.c viscous.c vocabulary.c
  USES lw_operators)
