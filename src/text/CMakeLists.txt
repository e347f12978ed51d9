pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8)
pkg_check_modules(YAJL REQUIRED IMPORTED_TARGET GLOBAL yajl)

lw_add_layer(text
  SOURCES composer.c decoder.c encoder.c json_scan.c json_steps.c json_tables.c load_folder.c load_gguf.c load_json.c
          load_model.c markers.c matcher.c merger.c normalizer.c pattern.c pieces.c reader.c seamer.c
          sentencepiece.c sniff.c spacer.c spelling.c splitter.c stage.c tiktoken.c tokenizer.c tokens.c
          unicode.c utf8.c vocabulary.c
          chat.c frame.c layout.c question.c template.c
  USES lw_base lw_formats lw_jinja PkgConfig::PCRE2 PkgConfig::UTF8PROC PkgConfig::XXHASH PkgConfig::YAJL)
