lw_add_layer(grammar
  SOURCES build.c dfa.c matcher.c numbers.c pattern.c reply.c subsets.c syntax.c tools.c schema/compiler.c schema/expand.c
          schema/formats.c schema/references.c schema/rewrite.c schema/scalars.c schema/shapes.c
  USES lw_formats lw_textfile lw_tokenizer PkgConfig::UTF8PROC PkgConfig::XXHASH)
