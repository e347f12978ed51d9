#include "textfile/spool.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/utf8.h"

lw_status lw_spool_create(lw_spool **out, const char *folder)
{
    *out = NULL;
    lw_spool *spool = lw_alloc(1, sizeof *spool);
    LW_TRY(spool ? LW_OK : LW_ERROR_MEMORY);
    spool->users = 1;
    lw_status status = lw_store_open(&spool->store, "text of the documents", folder);
    if (status != LW_OK) {
        lw_spool_release(spool);
        return status;
    }
    *out = spool;
    return LW_OK;
}

void lw_spool_release(lw_spool *spool)
{
    if (spool && --spool->users == 0) {
        lw_store_close(&spool->store);
        free(spool);
    }
}

lw_status lw_spool_add(lw_spool *spool, lw_spool_kind kind, const char *text, size_t length)
{
    while (length > 0) {
        const uint32_t head[] = {kind, (uint32_t)lw_utf8_fit(text, length, LW_SPOOL_BYTES)};
        LW_TRY(lw_store_write(&spool->store, spool->end, (const uint8_t *)head, sizeof head));
        LW_TRY(lw_store_write(&spool->store, spool->end + sizeof head, (const uint8_t *)text, head[1]));
        spool->end += sizeof head + head[1];
        text += head[1];
        length -= head[1];
    }
    return LW_OK;
}

lw_status lw_spool_read(lw_spool_piece *out, const lw_spool *spool, uint64_t *offset)
{
    const size_t head_bytes = offsetof(lw_spool_piece, text);
    LW_TRY(lw_store_read((uint8_t *)out, &spool->store, *offset, head_bytes));
    LW_TRY(out->length <= LW_SPOOL_BYTES ? LW_OK : lw_store_damaged(&spool->store, *offset));
    LW_TRY(lw_store_read((uint8_t *)out->text, &spool->store, *offset + head_bytes, out->length));
    out->text[out->length] = '\0';
    *offset += head_bytes + out->length;
    return LW_OK;
}
