/* The model file of SentencePiece, which is a protocol buffer. */
#ifndef LW_TOKENIZER_LOAD_SENTENCEPIECE_H
#define LW_TOKENIZER_LOAD_SENTENCEPIECE_H

#include "tokenizer/load/pieces.h"

typedef struct lw_sentencepiece_settings {
    bool add_dummy_prefix;
    int32_t bos; /* negative for none */
    int32_t eos;
} lw_sentencepiece_settings;

/* Fills an empty list, whose texts then point into `file`. A setting that would change the ids and is not
 * among those above is refused. Messages name no file. */
lw_status lw_sentencepiece_read(lw_pieces *pieces, lw_sentencepiece_settings *settings, lw_string file);

#endif
