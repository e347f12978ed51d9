#include "document/css.h"

#include <stdio.h>
#include <string.h>

#include "base/ascii.h"

enum {
    MOST_CLASSES = 4096 /* that have a look; further ones are passed over */
};

#define SPACES " \t\r\n"

/* LibreOffice moves an exponent up from its place. */
static lw_looks looks_of(const char *declarations)
{
    bool is_moved = strstr(declarations, "position:relative") != NULL;
    lw_looks looks = strstr(declarations, "line-through") ? LW_STRUCK : 0;
    if (strstr(declarations, "vertical-align:super") || (is_moved && strstr(declarations, ";top:-"))) {
        return looks | LW_RAISED;
    }
    return looks | (strstr(declarations, "vertical-align:sub") ? LW_LOWERED : 0);
}

static void end_rule(lw_css *css)
{
    lw_looks looks = looks_of(css->text);
    if (looks == 0) {
        return;
    }
    char *rest = NULL;
    for (char *next = strtok_r(css->selectors, ",", &rest); next; next = strtok_r(NULL, ",", &rest)) {
        const char *class = strchr(next, '.');
        if (class && !strpbrk(class + 1, ".:[#>+~") && json_object_size(css->classes) < MOST_CLASSES) {
            css->classes = css->classes ? css->classes : json_object();
            (void)json_object_set_new_nocheck(css->classes, class + 1, json_integer(looks));
        }
    }
}

static void add_byte(lw_css *css, char c)
{
    if (!lw_is_among(c, SPACES) && css->length + 1 < sizeof css->text) {
        css->text[css->length++] = c;
    }
    css->text[css->length] = '\0';
}

void lw_css_read(lw_css *css, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (text[i] != '{' && text[i] != '}') {
            add_byte(css, text[i]);
            continue;
        }
        if (text[i] == '{') {
            const char *comment = strrchr(css->text, '/');
            (void)snprintf(css->selectors, sizeof css->selectors, "%.255s",
                           comment ? comment + 1 : css->text);
        } else {
            end_rule(css);
        }
        css->length = 0;
        *css->text = '\0';
    }
}

lw_looks lw_css_looks(const lw_css *css, const char *classes, const char *style)
{
    lw_looks looks = 0;
    for (const char *at = css->classes && classes ? classes : ""; *(at += strspn(at, SPACES));) {
        size_t length = strcspn(at, SPACES);
        looks |= (lw_looks)json_integer_value(json_object_getn(css->classes, at, length));
        at += length;
    }
    if (style) {
        lw_css own = {.length = 0};
        lw_css_read(&own, style, strcspn(style, "{}"));
        looks |= looks_of(own.text);
    }
    return looks;
}

void lw_css_free(lw_css *css)
{
    json_decref(css->classes);
}
