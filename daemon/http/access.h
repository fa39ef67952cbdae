/* Decides from a request's headers what it may do. It knows nothing of the HTTP library. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "http/token.h"

enum access_level {
    ACCESS_NONE,
    ACCESS_READ,
    ACCESS_FULL
};

enum access_cookie {
    COOKIE_FULL,
    COOKIE_READ,
    COOKIE_SHARED,
    COOKIE_COUNT
};

struct access_policy {
    struct tokens tokens;
    bool no_auth;
    bool loopback;
    char **allow_hosts; /* NULL-ended, or NULL */
};

/* A header that is absent is NULL. */
struct access_request {
    const char *host;
    const char *origin;
    const char *authorization;
    const char *cookie; /* the value of a cookie that access_cookie_name() names */
};

/* Refuses, with -EACCES, what a page of another site could have made a browser send. */
int access_check_site(const struct access_policy *policy, const struct access_request *request,
                      struct error *error);

enum access_level access_of_request(const struct access_policy *policy,
                                    const struct access_request *request);
enum access_level access_of_token(const struct access_policy *policy, const char *token);

/* A token that reads until that Unix time, or until either of the policy's tokens is replaced. It
 * is its own cookie. For g_free(). */
char *access_share_token(const struct access_policy *policy, int64_t expires_s);
bool access_is_share_token(const struct access_policy *policy, const char *token);

/* Both results are for g_free(). */
char *access_cookie_name(const char *host, enum access_cookie which);
char *access_cookie_value(const char *token);
