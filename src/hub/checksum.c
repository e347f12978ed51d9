#include "hub/checksum.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <openssl/evp.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"

enum {
    SHA1_DIGITS = 40,
    SHA256_DIGITS = 64,
    CHUNK_BYTES = 1 << 20
};

static const char digits[] = "0123456789abcdef";

bool lw_digest_parse(lw_digest *out, const char *text)
{
    size_t length = strspn(text, digits);
    if (text[length] != '\0' || (length != SHA1_DIGITS && length != SHA256_DIGITS)) {
        return false;
    }
    memcpy(out->hex, text, length + 1);
    return true;
}

static bool begin(EVP_MD_CTX *context, const lw_digest *expected, uint64_t size)
{
    if (strlen(expected->hex) == SHA256_DIGITS) {
        return EVP_DigestInit_ex(context, EVP_sha256(), NULL);
    }
    char header[32];
    (void)snprintf(header, sizeof header, "blob %" PRIu64, size);
    return EVP_DigestInit_ex(context, EVP_sha1(), NULL) &&
           EVP_DigestUpdate(context, header, strlen(header) + 1);
}

static bool finish(lw_digest *out, EVP_MD_CTX *context)
{
    unsigned char sum[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    if (!EVP_DigestFinal_ex(context, sum, &length)) {
        return false;
    }
    *out = (lw_digest){0};
    for (size_t i = 0; i < length; i++) {
        out->hex[2 * i] = digits[sum[i] >> 4];
        out->hex[2 * i + 1] = digits[sum[i] & 15];
    }
    return true;
}

static lw_status compare(bool *matches, const lw_file *file, const lw_digest *expected, uint8_t *chunk,
                         const lw_report *report)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool working = context && begin(context, expected, file->size);
    lw_status status = LW_OK;
    for (uint64_t at = 0; at < file->size && working && status == LW_OK; at += CHUNK_BYTES) {
        size_t bytes = lw_min(CHUNK_BYTES, file->size - at);
        status = lw_file_read(chunk, file, at, bytes);
        if (status == LW_OK) {
            working = EVP_DigestUpdate(context, chunk, bytes);
            status = lw_report_progress(report);
        }
    }
    lw_digest found;
    working = working && finish(&found, context);
    EVP_MD_CTX_free(context);

    LW_TRY(status);
    if (!working) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: OpenSSL cannot compute its checksum", file->path);
    }
    *matches = strcmp(found.hex, expected->hex) == 0;
    return LW_OK;
}

lw_status lw_checksum_matches(bool *matches, const char *path, const lw_digest *expected,
                              const lw_report *report)
{
    *matches = false;
    lw_file *file = NULL;
    LW_TRY(lw_file_open(&file, path));
    uint8_t *chunk = lw_alloc(CHUNK_BYTES, 1);
    lw_status status = chunk ? compare(matches, file, expected, chunk, report) : LW_ERROR_MEMORY;
    free(chunk);
    lw_file_close(file);
    return status;
}
