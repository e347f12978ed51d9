#include "stream/recall/related.h"

void lw_related_find(void *user, lw_tape_kin *words, size_t count)
{
    (void)user;
    (void)words;
    (void)count;
}
