/* The table of the server's flags, and the files that they name. */
#include "http/settings.h"

#include "http/listen.h"

#define FIELD(name) offsetof(struct http_settings, name)

const struct option_spec http_flags[] = {
    {"listen", "ADDR:PORT", "Where to serve HTTP", OPTION_TEXT, FIELD(listen),
     HTTP_DEFAULT_ADDRESS},
    {"no-auth", NULL, "Ask for no token; on loopback only", OPTION_SWITCH, FIELD(no_auth)},
    {"tls-cert", "FILE", "Serve HTTPS with this PEM certificate", OPTION_TEXT, FIELD(tls_cert)},
    {"tls-key", "FILE", "The certificate's PEM key", OPTION_TEXT, FIELD(tls_key)},
    {"path-prefix", "PATH", "The path under which a reverse proxy serves pilotlight", OPTION_TEXT,
     FIELD(path_prefix)},
    {"allow-host", "NAME", "Accept this name in the Host header; repeatable", OPTION_LIST,
     FIELD(allow_hosts)},
    {0},
};

static int read_pem(const char *path, char **text, struct error *error)
{
    g_autoptr(GError) cause = NULL;

    if (path && !g_file_get_contents(path, text, NULL, &cause))
        return error_set(error, -EIO, "%s", cause->message);
    return 0;
}

int http_settings_read_tls(const struct http_settings *settings, char **cert, char **key,
                           struct error *error)
{
    return read_pem(settings->tls_cert, cert, error) ?: read_pem(settings->tls_key, key, error);
}
