#include "textfile/place.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/utf8.h"

#define JOINT ", "
#define PAGE "page"
#define SECTION "§ "

enum {
    TITLE_BYTES = 120
};

lw_phrase lw_page_place(uint64_t page)
{
    return lw_phrase_of(PAGE " %" PRIu64, page);
}

lw_phrase lw_section_place(const char *title, size_t length)
{
    size_t kept = lw_utf8_fit(title, length, TITLE_BYTES);
    return lw_phrase_of(SECTION "%.*s%s", (int)kept, title, kept < length ? "…" : "");
}

void lw_name_source(char *out, size_t size, const char *file, const char *place)
{
    (void)snprintf(out, size, "%s%s%s", file, place ? JOINT : "", place ? place : "");
}

/* Where ", page 4" or ", pages 4-5" ends a source, or NULL. */
static const char *find_pages(const char *source)
{
    const char *joint = strrchr(source, *JOINT);
    if (!joint || strncmp(joint, JOINT PAGE, strlen(JOINT PAGE)) != 0) {
        return NULL;
    }
    const char *rest = joint + strlen(JOINT PAGE);
    rest += *rest == 's';
    return *rest == ' ' && rest[1] && rest[1 + strspn(rest + 1, "0123456789-")] == '\0' ? joint : NULL;
}

bool lw_source_is_name(const char *source)
{
    const char *joint = strrchr(source, *JOINT);
    return joint && strcmp(joint, JOINT LW_NAME_PLACE) == 0 && !strstr(source, JOINT SECTION);
}

size_t lw_source_file_bytes(const char *source)
{
    if (lw_source_is_name(source)) {
        return strlen(source) - strlen(JOINT LW_NAME_PLACE);
    }
    const char *place = strstr(source, JOINT SECTION);
    place = place ? place : find_pages(source);
    return place ? (size_t)(place - source) : strlen(source);
}

bool lw_source_has_page(const char *source)
{
    return source + lw_source_file_bytes(source) == find_pages(source);
}

void lw_extend_source(char *source, size_t size, const char *last)
{
    size_t length = strlen(source);
    size_t file = lw_source_file_bytes(source);
    const char *place = last + lw_source_file_bytes(last);
    if (strcmp(source + file, place) == 0 || !*place) {
        return;
    }
    lw_phrase added = lw_phrase_of("%s%s", file < length ? " to " : JOINT, place + strlen(JOINT));
    if (lw_source_has_page(source) && lw_source_has_page(last)) {
        added = lw_phrase_of(JOINT PAGE "s%s-%s", strrchr(source, ' '), strrchr(last, ' ') + 1);
        length = file;
    }
    if (length + strlen(added.text) < size && lw_utf8_is_valid(added.text, strlen(added.text))) {
        memcpy(source + length, added.text, strlen(added.text) + 1);
    }
}
