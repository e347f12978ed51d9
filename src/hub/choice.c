#include "hub/choice.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"
#include "formats/splits.h"

enum {
    LABEL_BYTES = 32,
    MENU_BYTES = 640 /* leaves room in a message for the name and the advice */
};

/* For a name with no tag. Longwave runs every one of these. */
static const char *const usual_tags[] = {"Q4_K_M", "Q8_0", "Q6_K", "Q5_K_M", "Q4_K_S",
                                         "Q4_0",   "F16",  "BF16", "F32"};

/* A model's file, or a tag, taken apart. */
typedef struct title {
    const char *path;
    char stem[LW_FILE_NAME_BYTES + 1]; /* without the part's number and the extension */
    size_t parts;
    char label[LABEL_BYTES]; /* the last type of weights that the stem names, in capitals; or empty */
    size_t label_start;
    size_t label_end;
} title;

static bool is_alphanumeric(char c)
{
    return isascii(c) && isalnum(c);
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (is_alphanumeric(text[length])) {
        length++;
    }
    return length;
}

static size_t prefix_length(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0;
}

/* Of the type that the text begins with, such as BF16, Q4_K_M, IQ4_XS, Q4_0_4_8 or UD-Q4_K_XL; or 0. */
static size_t label_length(const char *text)
{
    static const char *const families[] = {"Q", "IQ", "TQ", "F", "FP", "BF", "MXFP"};
    size_t start = prefix_length(text, "UD-");
    size_t end = start + word_length(text + start);
    for (size_t i = 0; i < LW_COUNT(families); i++) {
        size_t letters = prefix_length(text + start, families[i]);
        size_t digits = strspn(text + start + letters, "0123456789");
        if (letters == 0 || digits == 0 || start + letters + digits != end) {
            continue;
        }
        while (text[end] == '_' && word_length(text + end + 1) >= 1 && word_length(text + end + 1) <= 3) {
            end += 1 + word_length(text + end + 1);
        }
        return end < LABEL_BYTES ? end : 0;
    }
    return 0;
}

static void find_label(title *t)
{
    for (size_t at = 0; t->stem[at];) {
        size_t length = label_length(t->stem + at);
        if (length > 0) {
            t->label_start = at;
            t->label_end = at + length;
        }
        at += length > 0 ? length : lw_max(word_length(t->stem + at), 1);
    }
    const char *label = t->stem + t->label_start;
    bool says_fp = prefix_length(label, "FP") > 0; /* fp16 is another spelling of F16 */
    for (size_t i = 0, used = 0; i < t->label_end - t->label_start; i++) {
        if (!says_fp || i != 1) {
            t->label[used++] = (char)toupper((unsigned char)label[i]);
        }
    }
}

static bool is_gguf(const char *path)
{
    const char *extension = strrchr(path, '.');
    return extension && strcasecmp(extension, ".gguf") == 0;
}

static title title_of(const char *path)
{
    lw_split part = is_gguf(path) ? lw_split_of(path) : (lw_split){strlen(path), 1, 1};
    title t = {.path = path, .parts = part.count};
    (void)snprintf(t.stem, sizeof t.stem, "%.*s", (int)part.stem_length, path);
    find_label(&t);
    return t;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Beside models lie their vision projectors, draft heads and importance matrices, in the same format. */
bool lw_choice_is_model(const char *path)
{
    if (!lw_name_is_path(path) || !is_gguf(path) || lw_split_of(path).number != 1) {
        return false;
    }
    bool is_matrix = strcasestr(base_name(path), "imatrix") && !title_of(path).label[0];
    return !is_matrix && !strcasestr(path, "mmproj") && prefix_length(base_name(path), "mtp-") == 0;
}

/* Moves `*at`, which begins as NULL, on to the next model of the listing. */
static bool next_model(title *out, void **at, json_t *listing)
{
    do {
        *at = *at ? json_object_iter_next(listing, *at) : json_object_iter(listing);
    } while (*at && !lw_choice_is_model(json_object_iter_key(*at)));
    if (*at) {
        *out = title_of(json_object_iter_key(*at));
    }
    return *at != NULL;
}

bool lw_choice_has_models(json_t *listing)
{
    title model;
    void *at = NULL;
    return next_model(&model, &at, listing);
}

/* An underscore may come before the words, but not after: Q4_K is not in Q4_K_M. */
static bool has_words(const char *stem, const char *words)
{
    for (const char *at = strcasestr(stem, words); at; at = strcasestr(at + 1, words)) {
        char after = at[strlen(words)];
        if ((at == stem || !is_alphanumeric(at[-1])) && !is_alphanumeric(after) && after != '_') {
            return true;
        }
    }
    return false;
}

/* How closely a tag names a model. */
typedef enum fit {
    FIT_NONE,
    FIT_WORDS,
    FIT_LABEL,
    FIT_LAST_LABEL, /* with nothing after it, so the plain file and not Q4_K_M-imat */
    FIT_FILE,
    FIT_PATH
} fit;

/* Without a tag, every model fits alike. */
static fit fit_of(const title *model, const title *tag)
{
    if (!tag || strcasecmp(model->stem, tag->stem) == 0) {
        return FIT_PATH;
    }
    if (strcasecmp(base_name(model->stem), tag->stem) == 0) {
        return FIT_FILE;
    }
    bool is_label = tag->label_start == 0 && tag->stem[tag->label_end] == '\0';
    if (is_label && strcmp(model->label, tag->label) == 0) {
        return model->stem[model->label_end] ? FIT_LABEL : FIT_LAST_LABEL;
    }
    return has_words(model->stem, tag->stem) ? FIT_WORDS : FIT_NONE;
}

/* Distinct items for a message, as many as there is room for. */
typedef struct menu {
    char text[MENU_BYTES]; /* each after ", " */
    bool full;
} menu;

static void offer(menu *m, const char *item)
{
    char entry[sizeof ", " + LW_FILE_NAME_BYTES];
    size_t length = (size_t)snprintf(entry, sizeof entry, ", %s", item);
    for (const char *at = strstr(m->text, entry); at; at = strstr(at + 1, entry)) {
        if (at[length] == ',' || at[length] == '\0') {
            return;
        }
    }
    if (!m->full) {
        size_t used = strlen(m->text);
        m->full = used + length + sizeof ", and more" > sizeof m->text;
        (void)snprintf(m->text + used, sizeof m->text - used, "%s", m->full ? ", and more" : entry);
    }
}

static const char *items_of(const menu *m)
{
    return m->text + strlen(", ");
}

/* The models that fit a tag best. */
typedef struct match {
    fit fit;
    title model;
    bool is_alone;
    menu all;
} match;

static match match_tag(json_t *listing, const char *tag)
{
    title wanted = title_of(tag ? tag : "");
    match best = {0};
    title model;
    for (void *at = NULL; next_model(&model, &at, listing);) {
        fit found = fit_of(&model, tag ? &wanted : NULL);
        if (found == FIT_NONE || found < best.fit) {
            continue;
        }
        if (found > best.fit) {
            best = (match){.fit = found, .model = model, .is_alone = true};
        } else if (strcmp(model.stem, best.model.stem) != 0) {
            best.is_alone = false;
        } else if (model.parts < best.model.parts) {
            best.model = model; /* some are published both whole and split */
        }
        offer(&best.all, model.stem);
    }
    return best;
}

static match match_usual(json_t *listing)
{
    for (size_t i = 0; i < LW_COUNT(usual_tags); i++) {
        match best = match_tag(listing, usual_tags[i]);
        if (best.fit != FIT_NONE) {
            return best;
        }
    }
    return match_tag(listing, NULL);
}

static lw_status refuse_tag(json_t *listing, const lw_name *name)
{
    menu tags = {0};
    title model;
    for (void *at = NULL; next_model(&model, &at, listing);) {
        offer(&tags, model.label[0] ? model.label : model.stem);
    }
    return LW_FAIL(LW_ERROR_IO, "%s has no %.80s; it has %s", name->repository, name->tag, items_of(&tags));
}

lw_status lw_choose(const char **out, json_t *listing, const lw_name *name)
{
    if (!lw_choice_has_models(listing)) {
        return LW_FAIL(LW_ERROR_IO, "%s has no GGUF model for a tag to choose; try the name without one",
                       name->repository);
    }
    match best = name->tag ? match_tag(listing, name->tag) : match_usual(listing);
    if (best.fit == FIT_NONE) {
        return refuse_tag(listing, name);
    }
    if (!best.is_alone) {
        return LW_FAIL(LW_ERROR_IO, "%s has several GGUF models that fit; put one of these after a colon: %s",
                       name->repository, items_of(&best.all));
    }
    *out = best.model.path;
    return LW_OK;
}
