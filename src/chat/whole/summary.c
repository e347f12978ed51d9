/* A summary. The text is cut into equal parts, and each gets a note. Where those are too many, runs of them
 * are condensed, level by level. The tape's length is known, so the tree is balanced: the start of the text
 * gets as much room as its end. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "chat/whole/pass.h"
#include "stream/recall/source.h"

enum {
    ASIDE_TOKENS = 2048,
    NOTE_TOKENS = 112,
    NOTE_SHARE = 8,    /* of a small aside */
    LABEL_TOKENS = 8,  /* of a note */
    FRAME_TOKENS = 48, /* around the notes */
    MOST_NOTES = 12    /* a reply passes over some, if there are more */
};

typedef struct summary {
    lw_whole_pass *pass;
    uint64_t parts;
    size_t part_tokens;
    size_t note_tokens;
} summary;

/* A run of parts. */
typedef struct share {
    uint64_t first;
    uint64_t count;
} share;

/* Leaves the text NULL if the part has none. */
static lw_status read_part(char **text, const summary *s, uint64_t part)
{
    lw_whole_pass *pass = s->pass;
    const lw_text_entry *entry = &pass->entry;
    uint64_t end = pass->walk.range.start + ((part + 1) * s->part_tokens);
    while (*entry->text && entry->position < end) {
        bool is_named = *entry->source && (!*text || entry->starts_source);
        LW_TRY(is_named ? lw_append(text, "[%s]\n", entry->source) : LW_OK);
        LW_TRY(lw_append(text, "%s\n", entry->text));
        LW_TRY(lw_whole_pass_advance(pass));
    }
    return LW_OK;
}

/* A note that ran out of tokens loses its unfinished sentence, unless that is most of it. */
static void drop_loose_end(char *note)
{
    size_t length = strlen(note);
    for (size_t end = length; end > length / 2; end--) {
        if (strchr(".!?", note[end - 1]) && (end == length || note[end] == ' ')) {
            note[end] = '\0';
            return;
        }
    }
}

static lw_status write_note(char **note, const summary *s, const char *text, bool condenses)
{
    char *message =
        lw_format("%s\n---\n%s It is for a reader who asks: %s\nUse three sentences at most, with "
                  "the names and facts that matter most.",
                  text,
                  condenses ? "Condense all of these notes into one, in their order."
                            : "Summarize this part of a longer text, from its start to its end.",
                  s->pass->question);
    lw_status status = message
                           ? lw_aside_write(note, &s->pass->aside, message, "Summary:", s->note_tokens, NULL)
                           : LW_ERROR_MEMORY;
    free(message);
    if (status == LW_OK) {
        drop_loose_end(*note);
    }
    return status;
}

static lw_status add_notes(char **notes, const summary *s, share all, size_t room);

/* Leaves the note NULL if the share has no text. */
/* NOLINTNEXTLINE(misc-no-recursion): each level at least halves the share */
static lw_status sum_up(char **note, const summary *s, share one)
{
    char *text = NULL;
    lw_status status =
        one.count == 1 ? read_part(&text, s, one.first) : add_notes(&text, s, one, s->part_tokens);
    status = status == LW_OK && text ? write_note(note, s, text, one.count > 1) : status;
    free(text);
    return status;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static lw_status add_notes(char **notes, const summary *s, share all, size_t room)
{
    size_t most = lw_min(lw_max(room / (s->note_tokens + LABEL_TOKENS), 2), MOST_NOTES);
    uint64_t count = lw_ceil_div(all.count, lw_ceil_div(all.count, most));
    unsigned written = 0;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t start = all.count * i / count;
        char *note = NULL;
        lw_status status =
            sum_up(&note, s, (share){all.first + start, (all.count * (i + 1) / count) - start});
        status = status == LW_OK && note ? lw_append(notes, "Part %u: %s\n\n", ++written, note) : status;
        free(note);
        LW_TRY(status);
    }
    return LW_OK;
}

lw_status lw_summarize(lw_whole_pass *pass)
{
    LW_TRY(lw_aside_open(&pass->aside, pass->stream, pass->format, ASIDE_TOKENS, &pass->headway));

    /* The rest is for the instructions, the note, and an entry that lies across the part's start. */
    size_t capacity = pass->aside.capacity;
    size_t most_tokens = lw_max(capacity * (capacity < ASIDE_TOKENS ? 2 : 3) / 4, 1);
    uint64_t total = lw_max(pass->headway.total, 1);
    summary s = {pass, .parts = lw_ceil_div(total, most_tokens)};
    s.part_tokens = lw_ceil_div(total, s.parts);
    s.note_tokens = lw_min(lw_ceil_div(capacity, NOTE_SHARE), NOTE_TOKENS);

    LW_TRY(lw_whole_pass_begin(pass));
    if (!*pass->entry.text) {
        return lw_append(&pass->notes, "There is no text.");
    }
    LW_TRY(add_notes(&pass->notes, &s, (share){0, s.parts}, pass->room - lw_min(pass->room, FRAME_TOKENS)));
    return lw_append(&pass->notes, "A summary must cover every one of these parts, in order.");
}
