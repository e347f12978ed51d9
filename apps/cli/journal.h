/* A list of records in a private file, which grows at its end and can be cut back. */
#ifndef LW_CLI_JOURNAL_H
#define LW_CLI_JOURNAL_H

#include "base/error.h"
#include "tape/store.h"

/* The start of a record, or the journal's end. */
typedef uint64_t cli_place;

typedef struct cli_record {
    uint32_t kind;
    uint32_t length; /* of its data */
} cli_record;

/* A journal that is zeroed, or has failed, keeps nothing more but still counts places. */
typedef struct cli_journal {
    bool is_open;
    lw_store store;
    cli_place end;
    cli_place kept; /* the records before this can be read */
    char failure[LW_ERROR_BYTES];
} cli_journal;

/* A NULL folder means that of a tape. Trouble with the file shows only in cli_journal_reaches(). */
void cli_journal_open(cli_journal *out, const char *folder);
void cli_journal_close(cli_journal *journal);

void cli_journal_append(cli_journal *journal, uint32_t kind, const void *data, size_t length);

/* Fails, with the cause, unless all records before this place can be read. */
lw_status cli_journal_reaches(const cli_journal *journal, cli_place place);

/* Forgets the records from a place that it reaches. */
void cli_journal_cut(cli_journal *journal, cli_place place);

/* Reads a record and moves `*place` past it. Its data is left out if `data` is NULL. */
lw_status cli_journal_read(cli_record *out, void *data, size_t room, cli_place *place,
                           const cli_journal *journal);

#endif
