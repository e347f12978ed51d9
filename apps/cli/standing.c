#include "standing.h"

#include <string.h>

#include "base/utf8.h"

#define ELLIPSIS "..."

uint64_t cli_first_recent_turn(const cli_standing *standing)
{
    return standing->turns > CLI_RECENT_TURNS ? standing->turns - CLI_RECENT_TURNS + 1 : 1;
}

cli_turn_gist *cli_gist_of_turn(cli_standing *standing, uint64_t turn)
{
    return &standing->recent[turn % CLI_RECENT_TURNS];
}

void cli_gist_add(cli_gist *gist, const char *text, size_t length)
{
    const size_t most = sizeof gist->text - sizeof ELLIPSIS - LW_UTF8_MAX_BYTES;
    size_t used = strlen(gist->text);
    for (size_t at = 0, bytes = 0; at < length && used < most; at += bytes) {
        bool is_valid = lw_utf8_scan(&bytes, text + at, length - at) == LW_UTF8_VALID;
        if (!is_valid) {
            used += lw_utf8_put(gist->text + used, LW_REPLACEMENT);
        } else if ((unsigned char)text[at] > ' ') {
            memcpy(gist->text + used, text + at, bytes);
            used += bytes;
        } else if (used > 0 && gist->text[used - 1] != ' ') {
            gist->text[used++] = ' ';
        }
        if (used >= most) {
            memcpy(gist->text + used, ELLIPSIS, sizeof ELLIPSIS);
        }
    }
}
