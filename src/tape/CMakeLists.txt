# Not every system gives it a pkg-config file.
find_library(STEMMER_LIBRARY stemmer REQUIRED)

lw_add_layer(tape
  SOURCES ring.c segment.c tape.c text/characters.c text/lines.c text/numerals.c text/seams.c text/stems.c
          text/words.c search/candidates.c search/excerpt.c search/function_words.c search/headings.c search/matches.c
          search/odd.c search/passages.c search/places.c search/question.c search/ranking.c search/search.c
  USES lw_archive lw_textfile lw_tokenizer PkgConfig::XXHASH stemmer m)
