/* The server's flags, which `daemon` and `serve` share. */
#pragma once

#include "config/options.h"

struct http_settings {
    const char *listen;
    bool no_auth;
    const char *tls_cert;
    const char *tls_key;
    const char *path_prefix; /* such as "/pilotlight", or NULL */
    GPtrArray *allow_hosts;  /* names besides our own that Host may carry; ends in NULL */
};

extern const struct option_spec http_flags[];

/* Reads the certificate and its key, for g_free(). Without TLS both stay NULL. */
int http_settings_read_tls(const struct http_settings *settings, char **cert, char **key,
                           struct error *error);
