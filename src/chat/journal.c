#include "chat/journal.h"

#include <stdio.h>

static bool check(lw_journal *journal, lw_status status)
{
    if (status != LW_OK) {
        (void)snprintf(journal->failure, sizeof journal->failure, "%s", lw_last_error());
    }
    return status == LW_OK;
}

void lw_journal_open(lw_journal *out, const char *folder)
{
    *out = (lw_journal){0};
    out->is_open = check(out, lw_store_open(&out->store, "journal", folder));
}

void lw_journal_close(lw_journal *journal)
{
    if (journal->is_open) {
        lw_store_close(&journal->store);
        journal->is_open = false;
    }
}

static lw_status write_record(lw_journal *journal, lw_journal_record record, const void *data)
{
    LW_TRY(lw_store_write(&journal->store, journal->end, (const uint8_t *)&record, sizeof record));
    return lw_store_write(&journal->store, journal->end + sizeof record, data, record.length);
}

void lw_journal_append(lw_journal *journal, uint32_t kind, const void *data, size_t length)
{
    bool written = journal->is_open && journal->kept == journal->end &&
                   check(journal, write_record(journal, (lw_journal_record){kind, (uint32_t)length}, data));
    journal->end += sizeof(lw_journal_record) + length;
    if (written) {
        journal->kept = journal->end;
    }
}

lw_status lw_journal_reaches(const lw_journal *journal, lw_journal_place place)
{
    return place <= journal->kept ? LW_OK : LW_FAIL(LW_ERROR_IO, "%s", journal->failure);
}

void lw_journal_cut(lw_journal *journal, lw_journal_place place)
{
    journal->end = place;
    journal->kept = place;
    if (journal->is_open && place == 0) {
        lw_store_empty(&journal->store);
    }
}

lw_status lw_journal_read(lw_journal_record *out, void *data, size_t room, lw_journal_place *place,
                          const lw_journal *journal)
{
    LW_TRY(lw_journal_reaches(journal, *place + sizeof *out));
    LW_TRY(lw_store_read((uint8_t *)out, &journal->store, *place, sizeof *out));
    if (data && out->length > room) {
        return lw_store_damaged(&journal->store, *place);
    }
    if (data) {
        LW_TRY(lw_store_read(data, &journal->store, *place + sizeof *out, out->length));
    }
    *place += sizeof *out + out->length;
    return LW_OK;
}
