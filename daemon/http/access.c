/* Tokens, the login cookie, and the Host and Origin checks. */
#include "http/access.h"

#include <errno.h>
#include <glib.h>
#include <stdint.h>
#include <string.h>

#include "base/clock.h"

#define BEARER "Bearer "

/* Returns the name in "name:port" or "[address]:port", for g_free(); "" if it is malformed. */
static char *host_name(const char *authority)
{
    g_autofree char *url = g_strconcat("http://", authority, NULL);
    char *name = NULL;
    if (strpbrk(authority, "@/?#") ||
        !g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &name, NULL, NULL))
        return g_strdup("");
    return name;
}

static bool is_listed(const struct access_policy *policy, const char *name)
{
    for (char **allowed = policy->allow_hosts; allowed && *allowed; allowed++)
        if (g_ascii_strcasecmp(*allowed, name) == 0)
            return true;
    return false;
}

/* Guards against DNS rebinding: another site can point its own name at our address, but cannot own
 * one of these names. */
static bool is_own_host(const struct access_policy *policy, const char *authority)
{
    g_autofree char *name = host_name(authority);
    return g_hostname_is_ip_address(name) || g_ascii_strcasecmp(name, "localhost") == 0 ||
           g_ascii_strcasecmp(name, g_get_host_name()) == 0 || is_listed(policy, name) ||
           is_listed(policy, authority);
}

static bool is_own_origin(const struct access_policy *policy, const struct access_request *request)
{
    const char *separator = strstr(request->origin, "://");
    if (!separator)
        return false;
    const char *authority = separator + strlen("://");
    if (request->host && g_ascii_strcasecmp(authority, request->host) == 0)
        return true;
    /* A proxy may rewrite Host. A listed name on another port is still another site. */
    return is_listed(policy, authority);
}

int access_check_site(const struct access_policy *policy, const struct access_request *request,
                      struct error *error)
{
    /* Off loopback we cannot know our names unless told, and a token is always needed there. */
    bool names_known = policy->loopback || (policy->allow_hosts && *policy->allow_hosts);
    if (request->host && names_known && !is_own_host(policy, request->host))
        return error_set(error, -EACCES,
                         "the Host header names another site; if '%.100s' is a name of this "
                         "server or its proxy, add it with --allow-host",
                         request->host);
    if (request->origin && !is_own_origin(policy, request))
        return error_set(error, -EACCES,
                         "the Origin header names another site; if '%.100s' is this server's "
                         "proxy, add its name and port with --allow-host",
                         request->origin);
    return 0;
}

char *access_share_token(const struct access_policy *policy, int64_t expires_s)
{
    const char *key = policy->tokens.full;
    g_autofree char *claim =
        g_strdup_printf("share %" G_GINT64_FORMAT " %s", expires_s, policy->tokens.read);
    g_autofree char *signature =
        g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)key, strlen(key), claim, -1);
    return g_strdup_printf("%" G_GINT64_FORMAT ".%s", expires_s, signature);
}

bool access_is_share_token(const struct access_policy *policy, const char *token)
{
    int64_t expires_s = g_ascii_strtoll(token, NULL, 10);
    g_autofree char *genuine = access_share_token(policy, expires_s);
    return *policy->tokens.full && token_matches(genuine, token) &&
           expires_s > clock_unix_ns() / NS_PER_SECOND;
}

static enum access_level level_of(const struct access_policy *policy, const char *full,
                                  const char *read, const char *candidate)
{
    bool is_full = token_matches(full, candidate);
    bool is_read = token_matches(read, candidate);
    if (is_full)
        return ACCESS_FULL;
    return is_read || access_is_share_token(policy, candidate) ? ACCESS_READ : ACCESS_NONE;
}

enum access_level access_of_token(const struct access_policy *policy, const char *token)
{
    return policy->no_auth ? ACCESS_FULL
                           : level_of(policy, policy->tokens.full, policy->tokens.read, token);
}

enum access_level access_of_request(const struct access_policy *policy,
                                    const struct access_request *request)
{
    if (policy->no_auth)
        return ACCESS_FULL;
    /* A proxy may add credentials of another scheme, which leave the cookie to decide. */
    const char *header = request->authorization;
    if (header && g_ascii_strncasecmp(header, BEARER, strlen(BEARER)) == 0) {
        g_autofree char *token = g_strdup(header + strlen(BEARER));
        return access_of_token(policy, g_strstrip(token));
    }
    if (!request->cookie)
        return ACCESS_NONE;
    g_autofree char *full = access_cookie_value(policy->tokens.full);
    g_autofree char *read = access_cookie_value(policy->tokens.read);
    return level_of(policy, full, read, request->cookie);
}

/* Cookies ignore ports, so tunnels to two hosts would otherwise log each other out. */
char *access_cookie_name(const char *host, enum access_cookie which)
{
    static const char *const suffixes[COOKIE_COUNT] = {"", "_read", "_shared"};
    const char *colon = host ? strrchr(host, ':') : NULL;
    guint64 port = 0;
    if (colon)
        g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT16_MAX, &port, NULL);
    return g_strdup_printf("pilotlight_%u%s", (unsigned)port, suffixes[which]);
}

/* A digest keeps the token itself out of the browser's files, and needs no quoting. */
char *access_cookie_value(const char *token)
{
    if (!*token)
        return g_strdup("");
    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)token, strlen(token),
                                     "cookie", -1);
}
