add_library(gpu_twins STATIC twins.c)
target_include_directories(gpu_twins PUBLIC ..)
target_link_libraries(gpu_twins PUBLIC gpu_rig lw_operators)

add_gpu_check(operators SOURCES check_operators.c USES gpu_twins lw_gpu_operators CHECKS glu rectify torus_rope)
add_gpu_check(taylor SOURCES check_taylor.c USES gpu_twins lw_gpu_operators CHECKS narrow wide edges)
add_gpu_check(field SOURCES check_field.c USES gpu_twins lw_gpu_field CHECKS splat sines channels swirl codec)
add_gpu_check(packets SOURCES check_packets.c USES gpu_twins lw_gpu_field CHECKS repair smooth)
