/* Unicode's normal form C, on text that arrives in pieces.
 *
 * It holds one cluster: a starter (a character of combining class 0) and the marks after it, decomposed and
 * in order. The next starter settles the cluster, once it has had its chance to compose with it. */
#include <utf8proc.h>

#include "base/error.h"
#include "base/utf8.h"
#include "tokenizer/stages/stage.h"
#include "tokenizer/stages/unicode.h"

enum {
    /* A longer cluster is cut. Unicode's own format for streams allows 30 marks. */
    CLUSTER_CODES = 256,
    MAX_DECOMPOSED = 4 /* the most characters that one decomposes into */
};

typedef struct nfc_stage {
    lw_stage stage;
    lw_span_kind kind; /* template only if all of the cluster is */
    size_t count;
    utf8proc_int32_t cluster[CLUSTER_CODES + 1];
} nfc_stage;

static int combining_class(utf8proc_int32_t code)
{
    return utf8proc_get_property(code)->combining_class;
}

/* Composes the cluster, and passes on all but its last `kept` characters. */
static lw_status settle(nfc_stage *self, size_t kept)
{
    if (self->count > 1) {
        self->count = (size_t)utf8proc_normalize_utf32(self->cluster, (utf8proc_ssize_t)self->count,
                                                       UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    }
    char text[(CLUSTER_CODES + 1) * LW_UTF8_MAX_BYTES];
    size_t length = 0;
    size_t settled = self->count - kept;
    for (size_t i = 0; i < settled; i++) {
        length += lw_utf8_put(text + length, (uint32_t)self->cluster[i]);
    }
    if (kept > 0) {
        self->cluster[0] = self->cluster[settled];
    }
    self->count = kept;
    return settled > 0 ? lw_stage_write(self->stage.next, text, length, self->kind) : LW_OK;
}

/* Takes a character that does not decompose. */
static lw_status take(nfc_stage *self, utf8proc_int32_t code, lw_span_kind kind)
{
    int order = combining_class(code);
    size_t at = self->count++;
    for (; order > 0 && at > 0 && combining_class(self->cluster[at - 1]) > order; at--) {
        self->cluster[at] = self->cluster[at - 1];
    }
    self->cluster[at] = code;
    if (order == 0) {
        LW_TRY(settle(self, 1));
    }
    if ((self->count == 1 && self->cluster[0] == code) || kind == LW_SPAN_TEXT) {
        self->kind = kind;
    }
    return self->count == CLUSTER_CODES ? settle(self, 0) : LW_OK;
}

/* Takes the first character of the text, which is `bytes` long. */
static lw_status take_character(nfc_stage *self, const char *text, size_t bytes, lw_span_kind kind)
{
    uint32_t code = lw_utf8_code(text);
    if (lw_unicode_is_inert(code)) {
        LW_TRY(settle(self, 0));
        return lw_stage_write(self->stage.next, text, bytes, kind);
    }
    utf8proc_int32_t parts[MAX_DECOMPOSED];
    utf8proc_ssize_t count =
        utf8proc_decompose_char((utf8proc_int32_t)code, parts, MAX_DECOMPOSED, UTF8PROC_DECOMPOSE, NULL);
    for (utf8proc_ssize_t i = 0; i < count && i < MAX_DECOMPOSED; i++) {
        LW_TRY(take(self, parts[i], kind));
    }
    return LW_OK;
}

static lw_status nfc_write(lw_stage *stage, const char *text, size_t length, lw_span_kind kind)
{
    nfc_stage *self = (nfc_stage *)stage;
    for (size_t at = 0; at < length;) {
        /* ASCII never joins what is before it, so of a run only the last can still change. */
        size_t end = at;
        while (end + 1 < length && (uint8_t)text[end] < 0x80 && (uint8_t)text[end + 1] < 0x80) {
            end++;
        }
        if (end > at) {
            LW_TRY(settle(self, 0));
            LW_TRY(lw_stage_write(stage->next, text + at, end - at, kind));
        }
        size_t bytes = lw_utf8_length(text[end]);
        LW_TRY(take_character(self, text + end, bytes, kind));
        at = end + bytes;
    }
    return LW_OK;
}

static lw_status nfc_cut(lw_stage *stage, lw_cut cut)
{
    LW_TRY(settle((nfc_stage *)stage, 0));
    return lw_stage_cut(stage->next, cut);
}

static void nfc_reset(lw_stage *stage)
{
    ((nfc_stage *)stage)->count = 0;
}

lw_status lw_nfc_prepend(lw_stage **chain)
{
    static const lw_stage_methods methods = {nfc_write, nfc_cut, nfc_reset, NULL};
    return lw_stage_prepend(chain, &methods, sizeof(nfc_stage)) ? LW_OK : LW_ERROR_MEMORY;
}
