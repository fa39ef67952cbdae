/* What a static binary must settle for itself on a host of any distribution. Only `make dist` links
 * this file. */
#include <curl/curl.h>
#include <glib.h>
#include <nss.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"

static const char *const certificate_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Alpine, Arch */
    "/etc/pki/tls/certs/ca-bundle.crt",                  /* RHEL, Amazon Linux */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
    "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    "/etc/ssl/cert.pem",
};

/* The modules that /etc/nsswitch.conf names would bring the host's C library into this process,
 * beside ours. Files and DNS are built in. */
__attribute__((constructor)) static void use_built_in_name_services(void)
{
    static const char *const local[] = {"passwd", "group", "initgroups", "services", "protocols"};

    for (size_t i = 0; i < G_N_ELEMENTS(local); i++)
        __nss_configure_lookup(local[i], "files");
    __nss_configure_lookup("hosts", "files dns");
}

__attribute__((constructor)) static void do_without_tmp(void)
{
    if (access("/tmp", F_OK) < 0)
        setenv("TMPDIR", ".", false);
}

/* The linker's --wrap fixes these two names. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
CURL *__real_curl_easy_init(void);

/* A distribution's libcurl has the path of its certificates compiled in. Ours has none. */
CURL *__wrap_curl_easy_init(void)
{
    CURL *curl = __real_curl_easy_init();

    for (size_t i = 0; curl && i < G_N_ELEMENTS(certificate_bundles); i++) {
        if (access(certificate_bundles[i], R_OK) == 0) {
            curl_easy_setopt(curl, CURLOPT_CAINFO, certificate_bundles[i]);
            break;
        }
    }
    return curl;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Every function of p11-kit is linked to this one, since all that it does is load the host's
 * modules. GnuTLS calls it only for a file name that starts with "pkcs11:". */
void refuse_pkcs11(void)
{
    log_error("this build cannot use PKCS#11; give the certificate as a PEM file");
    _exit(EXIT_FAILURE);
}
