pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

lw_add_layer(formats
  SOURCES folder.c json.c json_text.c safetensors.c splits.c stand_in.c tensors.c gguf/parser.c gguf/tensors.c
          gguf/values.c
  USES lw_base PkgConfig::JANSSON)
