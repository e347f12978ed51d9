#include "hub/trust.h"

#include <unistd.h>

#include "base/machine.h"
#include "base/numbers.h"
#include "hub/settings.h"

static const char *const system_files[] = {
    "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Arch, Gentoo */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, Red Hat */
    "/etc/pki/tls/certs/ca-bundle.crt",                  /* their older releases */
    "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    "/etc/ssl/cert.pem",
};

const char *lw_trusted_file(char *room)
{
    const char *chosen = lw_settings_ca_file();
    if (chosen || !lw_find_carried(room, "cacert.pem")) {
        return chosen;
    }

    /* A carried libcurl knows only the path of the system that built it. This system's certificates go before
     * the carried ones, since they are kept up to date, and have an organisation's own. */
    for (size_t i = 0; i < LW_COUNT(system_files); i++) {
        if (access(system_files[i], R_OK) == 0) {
            return system_files[i];
        }
    }
    return room;
}
