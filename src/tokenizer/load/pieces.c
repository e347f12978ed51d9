#include "tokenizer/load/pieces.h"

#include <inttypes.h>
#include <math.h>

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "tokenizer/vocabulary.h"

lw_status lw_pieces_at(lw_piece **out, lw_pieces *pieces, int64_t id)
{
    if (id < 0 || id >= LW_MAX_TOKENS) {
        return LW_FAIL(LW_ERROR_FORMAT, "the token id %" PRId64 " is not from 0 to %d", id,
                       LW_MAX_TOKENS - 1);
    }
    size_t index = (size_t)id;
    LW_TRY(LW_RESERVE(pieces->items, pieces->capacity, index + 1));
    while (pieces->count <= index) {
        pieces->items[pieces->count++] = (lw_piece){.text = {"", 0}, .type = LW_PIECE_UNUSED};
    }
    *out = &pieces->items[index];
    return LW_OK;
}

static lw_status set_piece(lw_vocabulary *vocabulary, lw_token token, const lw_piece *piece)
{
    if (piece->type == LW_PIECE_UNUSED) {
        return LW_OK;
    }
    bool special =
        piece->type == LW_PIECE_CONTROL || piece->type == LW_PIECE_UNKNOWN || lw_is_marker(piece->text);
    bool added = special || piece->type == LW_PIECE_USER_DEFINED;
    LW_TRY(lw_vocabulary_set(vocabulary, token, piece->text, added));
    if (special) {
        lw_vocabulary_mark(vocabulary, token, LW_TOKEN_SPECIAL);
    }
    if (piece->type == LW_PIECE_UNKNOWN && vocabulary->alphabet == LW_ALPHABET_SENTENCEPIECE) {
        vocabulary->unknown = token;
        vocabulary->fuse_unknown = true;
    }
    if (!added || piece->text.length == 0) {
        return LW_OK;
    }
    lw_added item = {piece->text.text, piece->text.length, token, piece->strips_left, piece->strips_right};
    return lw_vocabulary_add(vocabulary, item,
                             piece->normalized && !special ? LW_ADDED_NORMALIZED : LW_ADDED_RAW);
}

lw_status lw_pieces_build(lw_vocabulary *vocabulary, const lw_pieces *pieces, size_t merges)
{
    size_t size = pieces->count;
    while (size > 0 && pieces->items[size - 1].type == LW_PIECE_UNUSED) {
        size--;
    }
    LW_TRY(lw_vocabulary_init(vocabulary, pieces->alphabet, size, merges));
    for (size_t i = 0; i < size; i++) {
        LW_TRY(set_piece(vocabulary, (lw_token)i, &pieces->items[i]));
    }
    lw_vocabulary_index(vocabulary, true);
    return LW_OK;
}

/* Orders floats, the highest first. Only a NaN could give LW_NO_RANK. */
static uint32_t rank_of(float score)
{
    uint32_t bits = lw_float_bits(score + 0.0F); /* -0 is 0 */
    return bits >> 31 ? bits : 0x7FFFFFFFU - bits;
}

static bool scores_differ(const lw_pieces *pieces)
{
    const lw_piece *first = NULL;
    for (size_t i = 0; i < pieces->count; i++) {
        const lw_piece *piece = &pieces->items[i];
        if (piece->type == LW_PIECE_NORMAL) {
            first = first ? first : piece;
            if (piece->score != first->score) {
                return true;
            }
        }
    }
    return false;
}

lw_status lw_pieces_rank(lw_vocabulary *vocabulary, const lw_pieces *pieces)
{
    vocabulary->ranks = lw_alloc(vocabulary->size, sizeof *vocabulary->ranks);
    if (!vocabulary->ranks) {
        return LW_ERROR_MEMORY;
    }
    /* Some files have no scores, such as a GGUF that was made from tokenizer.json. Trainers number their
     * tokens in the order of the merges. */
    bool scored = scores_differ(pieces);
    for (size_t i = 0; i < vocabulary->size; i++) {
        if (isnan(pieces->items[i].score)) {
            return LW_FAIL(LW_ERROR_FORMAT, "the score of token %zu is not a number", i);
        }
        vocabulary->ranks[i] = scored ? rank_of(pieces->items[i].score) : (uint32_t)i;
    }
    return LW_OK;
}
