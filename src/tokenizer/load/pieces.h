/* A vocabulary as tokenizer.model and GGUF store it: a list of pieces, each with a type and a score. */
#ifndef LW_TOKENIZER_LOAD_PIECES_H
#define LW_TOKENIZER_LOAD_PIECES_H

#include "tokenizer/vocabulary.h"

/* Both formats use these numbers. */
typedef enum lw_piece_type {
    LW_PIECE_NORMAL = 1,
    LW_PIECE_UNKNOWN = 2,
    LW_PIECE_CONTROL = 3,
    LW_PIECE_USER_DEFINED = 4, /* matched before the text is merged, but not special */
    LW_PIECE_UNUSED = 5,
    LW_PIECE_BYTE = 6
} lw_piece_type;

typedef struct lw_piece {
    lw_string text;
    float score; /* the higher, the sooner it is merged */
    lw_piece_type type;
    bool normalized; /* for a user-defined piece: it is sought after spaces are marked */
    bool strips_left;
    bool strips_right;
} lw_piece;

typedef struct lw_pieces {
    lw_piece *items; /* by id; to be released with free() */
    size_t count;
    size_t capacity;
    lw_alphabet alphabet;
} lw_pieces;

/* The piece with this id. The list grows to hold it, and new pieces are unused. */
lw_status lw_pieces_at(lw_piece **out, lw_pieces *pieces, int64_t id);

/* Fills an empty vocabulary, and leaves room for `merges` merges. Unused pieces at the end only pad the list
 * to the model's rows, and are left out. */
lw_status lw_pieces_build(lw_vocabulary *vocabulary, const lw_pieces *pieces, size_t merges);

/* Lets that vocabulary merge by score, in place of a list. */
lw_status lw_pieces_rank(lw_vocabulary *vocabulary, const lw_pieces *pieces);

typedef struct lw_sentencepiece_settings {
    bool add_dummy_prefix;
    int32_t bos; /* negative for none */
    int32_t eos;
} lw_sentencepiece_settings;

/* From SentencePiece's tokenizer.model. Fills an empty list, whose texts then point into `file`. A setting
 * that would change the ids and is not among those above is refused. Messages name no file. */
lw_status lw_sentencepiece_read(lw_pieces *pieces, lw_sentencepiece_settings *settings, lw_string file);

enum {
    LW_LLAMA3_BOS = 128000 /* the first special token */
};

bool lw_is_tiktoken(lw_string file);

/* Decodes the base64 at `*at` in place, and moves past it. */
lw_string lw_take_base64(char **at);

/* From LLaMA 3's tokenizer.model. Fills an empty list, special tokens included. The file ends with a NUL.
 * Texts are decoded in place there. Messages name no file. */
lw_status lw_tiktoken_read(lw_pieces *pieces, char *file, size_t length);

#endif
