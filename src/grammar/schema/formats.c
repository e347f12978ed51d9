/* The standard's formats of strings, as patterns. */
#include <string.h>

#include "base/numbers.h"
#include "grammar/schema/compiler.h"

#define YEAR "([1-9]\\d{3}|0[1-9]\\d\\d|00[1-9]\\d|000[1-9])"
#define BY_FOUR "(0[48]|[2468][048]|[13579][26])"
#define DAY "((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
#define DATE "(" YEAR "-" DAY "|(\\d\\d" BY_FOUR "|" BY_FOUR "00)-02-29)"
#define HOUR "([01]\\d|2[0-3]):[0-5]\\d"
#define TIME HOUR ":[0-5]\\d(\\.\\d{1,9})?([Zz]|[+-]" HOUR ")"
#define CLOCK_SPAN "T(\\d+H(\\d+M(\\d+S)?)?|\\d+M(\\d+S)?|\\d+S)"
#define DURATION "P((\\d+Y(\\d+M(\\d+D)?)?|\\d+M(\\d+D)?|\\d+D)(" CLOCK_SPAN ")?|" CLOCK_SPAN "|\\d+W)"

#define HEX "[0-9A-Fa-f]"
#define OCTET "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)"
#define IPV4 OCTET "(\\." OCTET "){3}"
#define GROUP HEX "{1,4}"
#define BEFORE_GAP(most) "((" GROUP ":){0," #most "}" GROUP ")?::"
#define IPV6                                                                                                 \
    "(((" GROUP ":){6}|::(" GROUP ":){5}|" BEFORE_GAP(0) "(" GROUP ":){4}|" BEFORE_GAP(                      \
        1) "(" GROUP ":){3}|" BEFORE_GAP(2) "(" GROUP ":){2}|" BEFORE_GAP(3) GROUP                           \
        ":|" BEFORE_GAP(4) ")(" GROUP ":" GROUP "|" IPV4 ")|" BEFORE_GAP(5) GROUP "|" BEFORE_GAP(6) ")"
#define LABEL "[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
#define HOST LABEL "(\\." LABEL ")*"
#define ATOM "[\\w!#$%&'*+/=?^`{|}~-]+"
#define EMAIL ATOM "(\\." ATOM ")*@" HOST

#define URI_LETTER(more) "([\\w.~!$&'()*+,;=" more "-]|%" HEX HEX ")"
#define AUTHORITY                                                                                            \
    "//(" URI_LETTER(":") "*@)?" URI_LETTER("") "*(:\\d{1,4}|:[1-5]\\d{4})?(/" URI_LETTER(":@/") "*)?"
#define PATH "/?(" URI_LETTER(":@") URI_LETTER(":@/") "*)?"
#define URI_END "(\\?" URI_LETTER(":@/?") "*)?(#" URI_LETTER(":@/?") "*)?"
#define SCHEMED "[A-Za-z][A-Za-z0-9+.-]*:(" AUTHORITY "|" PATH ")"
#define RELATIVE                                                                                             \
    "/(" URI_LETTER(":@") URI_LETTER(":@/") "*)?|(" URI_LETTER("@") "+(/" URI_LETTER(":@/") "*)?)?"
#define REFERENCE "(" SCHEMED "|" AUTHORITY "|" RELATIVE ")" URI_END
#define POINTER "(/([^~/]|~[01])*)*"

static const lw_string_format formats[] = {
    {"date", "^" DATE "$", SIZE_MAX},
    {"time", "^" TIME "$", SIZE_MAX},
    {"date-time", "^" DATE "[Tt]" TIME "$", SIZE_MAX},
    {"duration", "^" DURATION "$", SIZE_MAX},
    {"email", "^" EMAIL "$", 254},
    {"idn-email", "^" EMAIL "$", 254},
    {"hostname", "^" HOST "$", 253},
    {"idn-hostname", "^" HOST "$", 253},
    {"ipv4", "^" IPV4 "$", SIZE_MAX},
    {"ipv6", "^" IPV6 "$", SIZE_MAX},
    {"uuid", "^" HEX "{8}(-" HEX "{4}){3}-" HEX "{12}$", SIZE_MAX},
    {"uri", "^" SCHEMED URI_END "$", SIZE_MAX},
    {"iri", "^" SCHEMED URI_END "$", SIZE_MAX},
    {"uri-reference", "^" REFERENCE "$", SIZE_MAX},
    {"iri-reference", "^" REFERENCE "$", SIZE_MAX},
    {"json-pointer", "^" POINTER "$", SIZE_MAX},
    {"relative-json-pointer", "^(0|[1-9]\\d*)(#|" POINTER ")$", SIZE_MAX},
    {"uri-template", NULL, 0},
    {"regex", NULL, 0},
};

const lw_string_format *lw_find_format(const char *name)
{
    for (size_t i = 0; name && i < LW_COUNT(formats); i++) {
        if (strcmp(name, formats[i].name) == 0) {
            return &formats[i];
        }
    }
    return NULL;
}
