/* $ref, within the schema's own document. Nothing is ever fetched. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "grammar/schema/compiler.h"

static bool has_name(const json_t *schema, const char *keyword, lw_string name)
{
    const char *own = json_string_value(json_object_get(schema, keyword));
    return own && strncmp(own, name.text, name.length) == 0 &&
           (own[name.length] == '\0' || strcmp(own + name.length, "#") == 0);
}

/* The object that has this address as its id, or this fragment as its anchor. */
static json_t *find_named(lw_compiler *c, json_t *value, lw_string name)
{
    lw_build_spend(&c->build, 1);
    if (has_name(value, "$id", name) || has_name(value, "id", name) ||
        (name.text[0] == '#' && has_name(value, "$anchor", (lw_string){name.text + 1, name.length - 1}))) {
        return value;
    }
    json_t *found = NULL;
    for (void *at = json_object_iter(value); at && !found; at = json_object_iter_next(value, at)) {
        found = find_named(c, json_object_iter_value(at), name);
    }
    for (size_t i = 0; i < json_array_size(value) && !found; i++) {
        found = find_named(c, json_array_get(value, i), name);
    }
    return found;
}

/* Undoes the escapes of addresses and of pointers, up to the next slash. */
static const char *read_step(char *out, const char *at)
{
    for (; *at && *at != '/'; at++) {
        if (at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            *out++ = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        } else if (at[0] == '~' && (at[1] == '0' || at[1] == '1')) {
            *out++ = *++at == '0' ? '~' : '/';
        } else {
            *out++ = *at;
        }
    }
    *out = '\0';
    return at;
}

static json_t *resolve(lw_compiler *c, const char *reference)
{
    size_t address = strcspn(reference, "#");
    json_t *value = address > 0 ? find_named(c, c->root, (lw_string){reference, address}) : c->root;
    const char *at = reference + address + (reference[address] == '#');
    if (*at && *at != '/') {
        return find_named(c, value, (lw_string){at - 1, strlen(at) + 1});
    }
    char *step = lw_build_scratch(&c->build, strlen(at) + 1, 1);
    while (*at && value) {
        at = read_step(step, at + 1);
        bool is_index = json_is_array(value) && *step && !step[strspn(step, "0123456789")];
        value = is_index ? json_array_get(value, strtoul(step, NULL, 10)) : json_object_get(value, step);
    }
    return value;
}

json_t *lw_follow_reference(lw_compiler *c, json_t *schema)
{
    static const char purpose = 0;
    json_t *reference = lw_keyword(c, schema, "$ref", LW_IS(STRING));
    if (!reference) {
        return NULL;
    }
    json_t *target = *lw_memo(c, reference, &purpose);
    target = target ? target : resolve(c, json_string_value(reference));
    if (!json_is_object(target) && !json_is_boolean(target)) {
        lw_refuse_keyword(c, schema, "$ref", "leads to no schema in this one, and nothing is fetched");
    }
    return *lw_memo(c, reference, &purpose) = target;
}
