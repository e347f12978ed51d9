#include "journal.h"

#include <stdio.h>

static bool check(cli_journal *journal, lw_status status)
{
    if (status != LW_OK) {
        (void)snprintf(journal->failure, sizeof journal->failure, "%s", lw_last_error());
    }
    return status == LW_OK;
}

void cli_journal_open(cli_journal *out, const char *folder)
{
    *out = (cli_journal){0};
    out->is_open = check(out, lw_store_open(&out->store, "journal", folder));
}

void cli_journal_close(cli_journal *journal)
{
    if (journal->is_open) {
        lw_store_close(&journal->store);
        journal->is_open = false;
    }
}

static lw_status write_record(cli_journal *journal, cli_record record, const void *data)
{
    LW_TRY(lw_store_write(&journal->store, journal->end, (const uint8_t *)&record, sizeof record));
    return lw_store_write(&journal->store, journal->end + sizeof record, data, record.length);
}

void cli_journal_append(cli_journal *journal, uint32_t kind, const void *data, size_t length)
{
    bool written = journal->is_open && journal->kept == journal->end &&
                   check(journal, write_record(journal, (cli_record){kind, (uint32_t)length}, data));
    journal->end += sizeof(cli_record) + length;
    if (written) {
        journal->kept = journal->end;
    }
}

lw_status cli_journal_reaches(const cli_journal *journal, cli_place place)
{
    return place <= journal->kept ? LW_OK : LW_FAIL(LW_ERROR_IO, "%s", journal->failure);
}

void cli_journal_cut(cli_journal *journal, cli_place place)
{
    journal->end = place;
    journal->kept = place;
    if (journal->is_open && place == 0) {
        lw_store_empty(&journal->store);
    }
}

lw_status cli_journal_read(cli_record *out, void *data, size_t room, cli_place *place,
                           const cli_journal *journal)
{
    LW_TRY(cli_journal_reaches(journal, *place + sizeof *out));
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
