/* The message that goes with a negative errno, carried up to where the error is handled. */
#pragma once

#include <errno.h>

struct error {
    char message[512]; /* what is wrong, and what to do */
};

/* `error` may be NULL. The arguments may include `error->message`, to add context to it. */
void error_format(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Sets the message and yields `code`: `return error_set(error, -EINVAL, "…");`. A macro, so that
 * the analyzer sees the value and a code of -errno is read before the message is built. */
#define error_set(error, code, ...)                                                                \
    ({                                                                                             \
        int error_code = (code);                                                                   \
        error_format((error), __VA_ARGS__);                                                        \
        error_code;                                                                                \
    })

/* -errno, known to be negative. */
static inline int error_from_errno(void)
{
    int code = -errno;

    return code < 0 ? code : -EIO;
}
