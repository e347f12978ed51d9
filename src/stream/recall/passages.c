#include "stream/recall/passages.h"

#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "tape/frame.h"
#include "tokenizer/tokenizer.h"

enum {
    TEXT_BYTES = 32, /* of room, for each slot */
    BATCH_TOKENS = 256
};

size_t lw_passages_bytes(size_t slots)
{
    return sizeof(lw_passages) + slots * TEXT_BYTES + (size_t)2 * LW_TAPE_MAX_PASSAGES; /* the NULs */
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
    passages->lookup = LW_LOOKUP_NONE;
    passages->needs_whole = false;
    passages->are_answers = false;
    passages->count = 0;
    passages->list = (lw_listed_text){0};
    passages->text_bytes = 0;
}

static size_t room_left(const lw_passages *passages)
{
    size_t room = passages->slots * TEXT_BYTES;
    return room - lw_min(room, passages->text_bytes);
}

void lw_passages_copy(lw_passages *to, const lw_passages *from)
{
    size_t slots = to->slots;
    lw_passages_clear(to);
    if (slots >= from->slots || from->text_bytes <= room_left(to)) {
        memcpy(to, from, sizeof *to + from->text_bytes);
        to->slots = slots;
    }
}

/* The text of a range of the tape, in UTF-8: as many whole tokens as fit in `room`, and a NUL beyond. */
static lw_status spell_range(char *out, size_t *length, size_t room, lw_tape *tape,
                             const lw_tokenizer *tokenizer, lw_tape_range range)
{
    lw_utf8_repair repair = {0};
    bool fits = true;
    *length = 0;
    for (uint64_t at = range.start; at < range.end && fits; at += BATCH_TOKENS) {
        lw_token tokens[BATCH_TOKENS];
        size_t count = lw_min(range.end - at, BATCH_TOKENS);
        LW_TRY(lw_tape_read(tokens, tape, at, count));
        for (size_t i = 0; i < count && fits; i++) {
            lw_string bytes = lw_tape_frame_text(&tokenizer->vocabulary, (lw_tape_frame)tokens[i]);
            fits = *length + LW_UTF8_REPAIRED_BYTES(bytes.length) <= room;
            *length += fits ? lw_utf8_repair_write(out + *length, &repair, bytes.text, bytes.length) : 0;
        }
    }
    out[*length] = '\0';
    return LW_OK;
}

static lw_status spell(lw_listed_text *out, lw_passages *passages, lw_tape *tape,
                       const lw_tokenizer *tokenizer, lw_tape_range range)
{
    out->start = passages->text_bytes;
    LW_TRY(
        spell_range(passages->texts + out->start, &out->length, room_left(passages), tape, tokenizer, range));
    passages->text_bytes += out->length + 1;
    return LW_OK;
}

lw_status lw_passages_fill(lw_passages *passages, const lw_tape_found *found, lw_tape *tape,
                           const lw_tokenizer *tokenizer)
{
    for (size_t i = 0; i < found->count; i++) {
        lw_listed_passage *item = &passages->items[i];
        lw_tape_passage range = item->range = found->passages[i];
        LW_TRY(lw_tape_describe(&item->origin, tape, range.start, range.count));
        LW_TRY(spell(&item->text, passages, tape, tokenizer,
                     (lw_tape_range){range.start, range.start + range.count}));
        LW_TRY(spell(&item->heading, passages, tape, tokenizer, range.heading));
        char *heading = passages->texts + item->heading.start;
        size_t blank = strspn(heading, " \t\n");
        item->heading = (lw_listed_text){item->heading.start + blank, strcspn(heading + blank, "\n")};
        heading[blank + item->heading.length] = '\0';
    }
    passages->count = found->count;
    passages->are_answers = found->asks;
    passages->lookup = found->count > 0 ? LW_LOOKUP_FOUND : LW_LOOKUP_EMPTY;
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
        .text = passages->texts + item->text.start,
        .length = item->text.length,
        .heading = item->heading.length > 0 ? passages->texts + item->heading.start : "",
    };
}

void lw_passages_keep_list(lw_passages *passages, lw_string list)
{
    if (list.length > room_left(passages)) {
        const char *end = memrchr(list.text, '\n', room_left(passages));
        list.length = end ? (size_t)(end - list.text) : 0;
    }
    passages->list = (lw_listed_text){passages->text_bytes, list.length};
    *(char *)mempcpy(passages->texts + passages->text_bytes, list.text, list.length) = '\0';
    passages->text_bytes += list.length + 1;
}

lw_string lw_passages_list(const lw_passages *passages)
{
    return (lw_string){passages->texts + passages->list.start, passages->list.length};
}

static void pass_text(lw_archive *archive, lw_passages *passages, lw_listed_text *text)
{
    bool loading = lw_archive_is_loading(archive);
    text->start = loading ? passages->text_bytes : text->start;
    lw_archive_count(archive, &text->length, loading ? room_left(passages) : text->length, "passages");
    lw_archive_bytes(archive, passages->texts + text->start, text->length);
    lw_archive_require(archive, lw_utf8_is_valid(passages->texts + text->start, text->length), "passages");
    passages->text_bytes += loading ? text->length + 1 : 0;
}

static void pass_item(lw_archive *archive, lw_passages *passages, lw_listed_passage *item,
                      uint64_t stream_tokens)
{
    lw_tape_passage *range = &item->range;
    LW_ARCHIVE_FIELD(archive, range->start);
    lw_archive_count(archive, &range->count, stream_tokens - lw_min(range->start, stream_tokens), "passages");
    lw_archive_require(archive, range->start < stream_tokens, "passages");
    LW_ARCHIVE_FIELD(archive, item->origin.first_line);
    LW_ARCHIVE_FIELD(archive, item->origin.last_line);
    lw_archive_string(archive, item->origin.source, sizeof item->origin.source, "passages");
    pass_text(archive, passages, &item->text);
    if (lw_archive_version(archive) >= LW_FIRST_VERSION_IN_LINE) {
        pass_text(archive, passages, &item->heading);
    }
}

void lw_passages_archive(lw_archive *archive, lw_passages *passages, uint64_t stream_tokens)
{
    lw_archive_count(archive, &passages->count, LW_TAPE_MAX_PASSAGES, "passages");
    for (size_t i = 0; i < passages->count && lw_archive_ok(archive); i++) {
        pass_item(archive, passages, &passages->items[i], stream_tokens);
    }
    size_t lookup = passages->count > 0 ? LW_LOOKUP_FOUND : passages->lookup;
    if (lw_archive_version(archive) >= LW_FIRST_VERSION_IN_LINE) {
        lw_archive_count(archive, &lookup, LW_LOOKUP_WHOLE, "passages");
        lw_archive_flag(archive, &passages->needs_whole, "passages");
    }
    if (lookup == LW_LOOKUP_WHOLE && lw_archive_require(archive, passages->count == 0, "passages")) {
        pass_text(archive, passages, &passages->list);
    }
    if (lw_archive_is_loading(archive)) {
        passages->lookup = (lw_lookup)lookup;
    }
}
