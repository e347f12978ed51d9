/* Which certificates a download trusts. */
#ifndef LW_HUB_TRUST_H
#define LW_HUB_TRUST_H

/* The file of trusted certificates, or NULL for the one that libcurl was built to use.
 * `room` has PATH_MAX bytes, and may be what is returned. */
const char *lw_trusted_file(char *room);

#endif
