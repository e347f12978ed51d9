/* A lock that is granted in the order of asking. With a plain mutex, a thread that unlocks and locks again at
 * once can keep the others out for as long as it likes. */
#ifndef LW_BASE_TURNS_H
#define LW_BASE_TURNS_H

#include <longwave/common.h>

typedef struct lw_turns lw_turns;

lw_status lw_turns_create(lw_turns **out);
void lw_turns_free(lw_turns *turns);

void lw_turn_begin(lw_turns *turns);
void lw_turn_end(lw_turns *turns);

#endif
