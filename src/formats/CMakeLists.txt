pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

lw_add_layer(formats
  SOURCES folder.c gguf.c gguf_split.c gguf_tensors.c gguf_values.c json.c json_text.c parts.c safetensors.c shards.c
          stand_in.c tensors.c
  USES lw_base PkgConfig::JANSSON)
