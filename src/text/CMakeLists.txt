pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)

lw_add_layer(text
  SOURCES decoder.c encoder.c load_folder.c load_gguf.c load_json.c matcher.c merger.c
          pattern.c reader.c sniff.c splitter.c tokenizer.c unicode.c utf8.c vocabulary.c
  USES lw_base lw_formats PkgConfig::PCRE2 PkgConfig::UTF8PROC)

# Chat templates.
target_sources(lw_text PRIVATE chat.c chatml.c outline.c template.c)
