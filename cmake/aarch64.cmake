# Cross-compiles for 64-bit Arm and runs the tests under qemu. Use with -DLW_KERNELS_ONLY=ON.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_EXE_LINKER_FLAGS_INIT -static) # so that qemu needs no Arm libraries
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu max)
