# Cross-compiles for 64-bit Arm, and runs what it builds under qemu.
# LW_SYSROOT names a folder that scripts/sysroot.sh has filled. Without one, only -DLW_KERNELS_ONLY=ON builds.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu max)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES LW_SYSROOT)

if(NOT LW_SYSROOT)
  set(CMAKE_EXE_LINKER_FLAGS_INIT -static) # so that qemu needs no Arm libraries
  return()
endif()

set(CMAKE_SYSROOT ${LW_SYSROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(ENV{PKG_CONFIG_PATH} "")
set(ENV{PKG_CONFIG_LIBDIR} ${LW_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig:${LW_SYSROOT}/usr/share/pkgconfig)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${LW_SYSROOT})
list(APPEND CMAKE_CROSSCOMPILING_EMULATOR -L ${LW_SYSROOT})
