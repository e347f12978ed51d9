/* The right to replace a state file. Without it, of two processes that go on from one file, the later save
 * would silently drop the other's turns. */
#ifndef LW_CLI_CLAIM_H
#define LW_CLI_CLAIM_H

#include <sys/stat.h>

#include <longwave/common.h>

/* Zeroed, it holds nothing. */
typedef struct cli_claim {
    const char *path; /* borrowed */
    char *lock_path;  /* NULL unless the lock is held */
    int lock;
    struct stat seen; /* all zeros if the file is missing */
} cli_claim;

/* Fails if the file could not be written, or another process has the claim. */
lw_status cli_claim_take(cli_claim *out, const char *path);
void cli_claim_drop(cli_claim *claim);

/* Fails if a program that took no claim has changed the file. */
lw_status cli_claim_check(const cli_claim *claim);

/* Call it after replacing the file. */
void cli_claim_renew(cli_claim *claim);

/* Bytes that may still be written beside the file, or UINT64_MAX if that is unknown. */
uint64_t cli_claim_room(const cli_claim *claim);

#endif
