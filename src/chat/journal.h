/* A list of records in a private file, which grows at its end and can be cut back. */
#ifndef LW_CHAT_JOURNAL_H
#define LW_CHAT_JOURNAL_H

#include "base/error.h"
#include "base/store.h"

/* The start of a record, or the journal's end. */
typedef uint64_t lw_journal_place;

typedef struct lw_journal_record {
    uint32_t kind;
    uint32_t length; /* of its data */
} lw_journal_record;

/* A journal that is zeroed, or has failed, keeps nothing more but still counts places. */
typedef struct lw_journal {
    bool is_open;
    lw_store store;
    lw_journal_place end;
    lw_journal_place kept; /* the records before this can be read */
    char failure[LW_ERROR_BYTES];
} lw_journal;

/* A NULL folder means that of a tape. Trouble with the file shows only in lw_journal_reaches(). */
void lw_journal_open(lw_journal *out, const char *folder);
void lw_journal_close(lw_journal *journal);

void lw_journal_append(lw_journal *journal, uint32_t kind, const void *data, size_t length);

/* Fails, with the cause, unless all records before this place can be read. */
lw_status lw_journal_reaches(const lw_journal *journal, lw_journal_place place);

/* Forgets the records from a place that it reaches. */
void lw_journal_cut(lw_journal *journal, lw_journal_place place);

/* Reads a record and moves `*place` past it. Its data is left out if `data` is NULL. */
lw_status lw_journal_read(lw_journal_record *out, void *data, size_t room, lw_journal_place *place,
                          const lw_journal *journal);

#endif
