#include "text/outline.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static const char spaces[] = " \t\n";
static const char name_characters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

typedef struct outliner {
    const char *source;
    const char *at;
    char *out;
} outliner;

static bool skip(outliner *o, const char *text)
{
    size_t length = strlen(text);
    if (strncmp(o->at, text, length) != 0) {
        return false;
    }
    o->at += length;
    return true;
}

static void skip_spaces(outliner *o)
{
    o->at += strspn(o->at, spaces);
}

static void copy(outliner *o, size_t length)
{
    memcpy(o->out, o->at, length);
    o->out += length;
    o->at += length;
}

static bool is_quote(char c)
{
    return c == '\'' || c == '"';
}

static bool copy_literal(outliner *o)
{
    static const char escapes[] = "nrt\\'\"";
    static const char meanings[] = "\n\r\t\\'\"";
    char quote = *o->at++;
    while (*o->at != quote) {
        if (*o->at == '\0') {
            return false;
        }
        if (*o->at != '\\') {
            copy(o, 1);
            continue;
        }
        const char *escape = o->at[1] != '\0' ? strchr(escapes, o->at[1]) : NULL;
        if (!escape) {
            return false;
        }
        *o->out++ = meanings[escape - escapes];
        o->at += 2;
    }
    o->at++;
    return true;
}

/* Turns ['name'] into .name */
static bool copy_subscript(outliner *o)
{
    if (o->at[0] != '[' || !is_quote(o->at[1])) {
        return false;
    }
    size_t length = strspn(o->at + 2, name_characters);
    if (o->at[2 + length] != o->at[1] || o->at[3 + length] != ']') {
        return false;
    }
    *o->out++ = '.';
    o->at += 2;
    copy(o, length);
    o->at += 2;
    return true;
}

/* `end` is "%}" or "}}", and a minus before it strips the white space that follows. */
static bool close_tag(outliner *o, const char *end)
{
    if (o->at[0] == '-' && strncmp(o->at + 1, end, 2) == 0) {
        o->at += 3;
        skip_spaces(o);
        return true;
    }
    if (!skip(o, end)) {
        return false;
    }
    if (end[0] != '}') {
        skip(o, "\n"); /* trim_blocks */
    }
    return true;
}

static bool read_statement(outliner *o)
{
    *o->out++ = '\1';
    for (skip_spaces(o); !close_tag(o, "%}"); skip_spaces(o)) {
        if (*o->at == '\0') {
            return false;
        }
        if (is_quote(*o->at)) {
            *o->out++ = '\'';
            if (!copy_literal(o)) {
                return false;
            }
            *o->out++ = '\'';
        } else if (!copy_subscript(o)) {
            copy(o, 1);
        }
    }
    *o->out++ = '\1';
    return true;
}

static bool read_term(outliner *o)
{
    if (is_quote(*o->at)) {
        return copy_literal(o);
    }
    const char *start = o->at;
    *o->out++ = '\2';
    while (*o->at != '\0') {
        if (*o->at == '.' || strchr(name_characters, *o->at)) {
            copy(o, 1);
        } else if (!copy_subscript(o)) {
            break;
        }
    }
    *o->out++ = '\2';
    return o->at > start;
}

/* Literals and names, joined by + or ~ */
static bool read_expression(outliner *o)
{
    do {
        skip_spaces(o);
        if (!read_term(o)) {
            return false;
        }
        skip_spaces(o);
    } while (skip(o, "+") || skip(o, "~"));
    return close_tag(o, "}}");
}

static bool read_comment(outliner *o)
{
    while (!close_tag(o, "#}")) {
        if (*o->at == '\0') {
            return false;
        }
        o->at++;
    }
    return true;
}

/* Copies the text up to the next tag, without the white space that the tag strips. */
static void read_text(outliner *o)
{
    const char *tag = o->at;
    while (*tag != '\0' && !(tag[0] == '{' && tag[1] != '\0' && strchr("{%#", tag[1]))) {
        tag++;
    }
    const char *end = tag;
    if (*tag != '\0' && tag[2] == '-') {
        while (end > o->at && strchr(spaces, end[-1])) {
            end--;
        }
    } else if (*tag != '\0' && tag[1] != '{') {
        while (end > o->at && (end[-1] == ' ' || end[-1] == '\t')) {
            end--;
        }
        bool starts_line = end == o->source || end[-1] == '\n';
        end = starts_line ? end : tag; /* lstrip_blocks */
    }
    copy(o, (size_t)(end - o->at));
    o->at = tag;
}

static bool read_template(outliner *o)
{
    for (read_text(o); *o->at != '\0'; read_text(o)) {
        char kind = o->at[1];
        o->at += 2;
        skip(o, "-");
        if ((kind == '{' && !read_expression(o)) || (kind == '%' && !read_statement(o)) ||
            (kind == '#' && !read_comment(o))) {
            return false;
        }
    }
    *o->out = '\0';
    return true;
}

/* As Jinja does, reads every line end as LF, and drops one at the very end. */
static void unify_lines(char *out, const char *source, size_t length)
{
    size_t used = 0;
    for (size_t i = 0; i < length; i++) {
        if (source[i] == '\r') {
            out[used++] = '\n';
        } else if (source[i] != '\n' || i == 0 || source[i - 1] != '\r') {
            out[used++] = source[i];
        }
    }
    out[used > 0 && out[used - 1] == '\n' ? used - 1 : used] = '\0';
}

lw_status lw_outline(char **out, const char *source, size_t length)
{
    char *lines = lw_alloc(length + 1, 1);
    /* The most that an outline grows is from "x+" to three bytes. */
    char *outline = lw_alloc(length + 2, 2);
    lw_status status = lines && outline ? LW_OK : LW_ERROR_MEMORY;
    *out = NULL;
    if (status == LW_OK && !memchr(source, '\0', length)) {
        unify_lines(lines, source, length);
        outliner o = {lines, lines, outline};
        if (!strpbrk(lines, LW_OUTLINE_MARKS) && read_template(&o)) {
            *out = outline;
            outline = NULL;
        }
    }
    free(outline);
    free(lines);
    return status;
}
