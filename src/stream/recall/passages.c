#include "stream/recall/passages.h"

#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "tokenizer/tokenizer.h"

enum {
    TEXT_BYTES = 32, /* of room, for each slot */
    BREAKS = 2       /* line breaks after a passage, so that the model does not run it into what follows */
};

size_t lw_passages_bytes(size_t slots)
{
    return sizeof(lw_passages) + slots * (sizeof(lw_token) + TEXT_BYTES) +
           LW_TAPE_MAX_PASSAGES; /* the NULs */
}

lw_passages *lw_passages_create(size_t slots)
{
    lw_passages *passages = lw_alloc(1, lw_passages_bytes(slots));
    if (passages) {
        passages->slots = slots;
    }
    return passages;
}

void lw_passages_clear(lw_passages *passages)
{
    passages->count = 0;
    passages->token_count = 0;
    passages->text_bytes = 0;
}

/* Adds as much of the tokens' text as there is room for, and a NUL. Returns its length. */
static size_t spell(lw_passages *passages, const lw_vocabulary *vocabulary, const lw_token *tokens,
                    size_t count)
{
    char *texts = (char *)(passages->tokens + passages->slots);
    size_t start = passages->text_bytes;
    size_t end = start;
    lw_utf8_repair repair = {0};
    for (size_t i = 0; i < count; i++) {
        if (lw_vocabulary_holds(vocabulary, tokens[i])) {
            lw_string bytes = lw_vocabulary_bytes(vocabulary, tokens[i]);
            if (end + LW_UTF8_REPAIRED_BYTES(bytes.length) > passages->slots * TEXT_BYTES) {
                break;
            }
            end += lw_utf8_repair_write(texts + end, &repair, bytes.text, bytes.length);
        }
    }
    texts[end] = '\0';
    passages->text_bytes = end + 1;
    return end - start;
}

static lw_status add(lw_passages *passages, lw_tape *tape, const lw_vocabulary *vocabulary,
                     lw_tape_passage range)
{
    lw_listed_passage *item = &passages->items[passages->count++];
    lw_token *tokens = passages->tokens + passages->token_count;
    LW_TRY(lw_tape_read(tokens, tape, range.start, range.count));
    LW_TRY(lw_tape_describe(&item->origin, tape, range.start, range.count));
    item->range = range;
    item->text_start = passages->text_bytes;
    item->text_length = spell(passages, vocabulary, tokens, range.count);
    passages->token_count += range.count;
    return LW_OK;
}

static void add_breaks(lw_passages *passages, const lw_vocabulary *vocabulary)
{
    lw_token line_break = vocabulary->byte_tokens['\n'];
    for (size_t i = 0; i < BREAKS && line_break != LW_NO_TOKEN; i++) {
        passages->tokens[passages->token_count++] = line_break;
    }
}

lw_status lw_passages_find(lw_passages *passages, lw_tape *tape, const lw_tokenizer *tokenizer,
                           lw_tape_query query)
{
    lw_passages_clear(passages);
    query.budget = passages->slots;
    query.overhead = BREAKS;
    lw_tape_found found;
    LW_TRY(lw_tape_look_up(&found, tape, &query));
    const lw_tape_passage *end = found.passages + found.count;
    for (const lw_tape_passage *range = found.passages; range < end; range++) {
        LW_TRY(add(passages, tape, &tokenizer->vocabulary, *range));
        if (range + 1 == end || range[1].start > range->start + range->count) {
            add_breaks(passages, &tokenizer->vocabulary);
        }
    }
    return LW_OK;
}

lw_passage lw_passages_get(const lw_passages *passages, size_t index)
{
    const lw_listed_passage *item = &passages->items[index];
    return (lw_passage){
        .size = sizeof(lw_passage),
        .source = item->origin.source,
        .first_line = item->origin.first_line,
        .last_line = item->origin.last_line,
        .first_token = item->range.start,
        .tokens = item->range.count,
        .text = (const char *)(passages->tokens + passages->slots) + item->text_start,
        .length = item->text_length,
    };
}

static void pass_item(lw_archive *archive, lw_passages *passages, lw_listed_passage *item,
                      uint64_t stream_tokens)
{
    lw_tape_passage *range = &item->range;
    LW_ARCHIVE_FIELD(archive, range->start);
    lw_archive_count(archive, &range->count, passages->token_count, "passages");
    lw_archive_require(archive, range->start < stream_tokens && range->count <= stream_tokens - range->start,
                       "passages");
    LW_ARCHIVE_FIELD(archive, item->origin.first_line);
    LW_ARCHIVE_FIELD(archive, item->origin.last_line);
    lw_archive_string(archive, item->origin.source, sizeof item->origin.source, "passages");

    bool loading = lw_archive_is_loading(archive);
    size_t start = loading ? passages->text_bytes : item->text_start;
    size_t room = passages->slots * TEXT_BYTES;
    char *text = (char *)(passages->tokens + passages->slots) + start;
    lw_archive_count(archive, &item->text_length, room - lw_min(room, start), "passages");
    lw_archive_bytes(archive, text, item->text_length);
    lw_archive_require(archive, lw_utf8_is_valid(text, item->text_length), "passages");
    if (loading) {
        item->text_start = start;
        passages->text_bytes += item->text_length + 1;
    }
}

void lw_passages_archive(lw_archive *archive, lw_passages *passages, uint64_t stream_tokens)
{
    lw_archive_count(archive, &passages->token_count, passages->slots, "count of recalled tokens");
    lw_archive_count(archive, &passages->count, LW_TAPE_MAX_PASSAGES, "passages");
    for (size_t i = 0; i < passages->count && lw_archive_ok(archive); i++) {
        pass_item(archive, passages, &passages->items[i], stream_tokens);
    }
}
