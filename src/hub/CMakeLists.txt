pkg_check_modules(CURL REQUIRED IMPORTED_TARGET GLOBAL libcurl>=7.66)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET GLOBAL libcrypto)

lw_add_layer(hub
  SOURCES cache.c checksum.c choice.c download.c http.c hub.c inventory.c listing.c models.c name.c ollama.c remote.c
          removal.c report.c settings.c short_names.c snapshot.c trust.c walk.c
  USES lw_chat lw_formats lw_textfile PkgConfig::CURL PkgConfig::CRYPTO)
