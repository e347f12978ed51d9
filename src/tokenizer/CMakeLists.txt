pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8)
pkg_check_modules(YAJL REQUIRED IMPORTED_TARGET GLOBAL yajl)

lw_add_layer(tokenizer
  SOURCES decoder.c encoder.c spelling.c template.c tokenizer.c tokens.c usual_templates.c vocabulary.c load/folder.c
          load/gguf.c load/json.c load/json_tables.c load/model.c load/pieces.c load/sentencepiece.c load/tekken.c load/tiktoken.c
          stages/boundaries.c stages/matcher.c stages/merger.c stages/nfc.c stages/pattern.c stages/spacer.c
          stages/splitter.c stages/stage.c stages/unicode.c
  USES lw_formats lw_jinja lw_textfile PkgConfig::PCRE2 PkgConfig::UTF8PROC PkgConfig::XXHASH PkgConfig::YAJL)
