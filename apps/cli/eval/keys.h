/* The things that planted facts are about, such as "amber walrus". No key is dealt twice. */
#ifndef LW_CLI_KEYS_H
#define LW_CLI_KEYS_H

#include <longwave/common.h>

#include "cli/term/wording.h"

enum {
    CLI_KEY_WORDS = 64,     /* adjectives, and nouns */
    CLI_SYNONYM_WORDS = 20, /* owners, and things, each with two names */
    /* Few enough that look-alikes are always left. */
    CLI_MOST_KEYS = CLI_KEY_WORDS * CLI_KEY_WORDS / 2,
    CLI_MOST_SYNONYM_KEYS = CLI_SYNONYM_WORDS * CLI_SYNONYM_WORDS
};

/* Start it zeroed, but for `random`. */
typedef struct cli_keys {
    uint64_t *random;
    bool dealt[2 * CLI_KEY_WORDS][CLI_KEY_WORDS];
    bool synonym_dealt[CLI_MOST_SYNONYM_KEYS];
} cli_keys;

/* One key, then `look_alikes` more, which start with each of its words in turn: "amber otter", "amber tower",
 * "otter statue". None ends as it does, since small models confuse such keys even in a short context, which
 * would leave no yardstick. */
void cli_deal_keys(lw_phrase *out, size_t look_alikes, cli_keys *keys);

/* Two names for one key with no noun in common: "automobile of the physician", "car of the doctor". */
void cli_deal_synonyms(lw_phrase *stated, lw_phrase *asked, cli_keys *keys);

#endif
