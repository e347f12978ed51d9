pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET GLOBAL libxxhash>=0.8)
lw_add_layer(archive SOURCES archive.c replacement.c USES lw_base PkgConfig::XXHASH)
