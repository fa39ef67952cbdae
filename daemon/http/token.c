/* Makes, reads and compares bearer tokens. */
#include "http/token.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdint.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/cleanup.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum {
    RANDOM_BYTES = 32,
    FILE_LIMIT_BYTES = 1024
};

int token_generate(char token[TOKEN_SIZE], struct error *error)
{
    uint8_t bytes[RANDOM_BYTES];
    if (getentropy(bytes, sizeof bytes) != 0)
        return error_set(error, -errno, "cannot make a token: %s", g_strerror(errno));
    for (size_t i = 0; i < sizeof bytes; i++)
        g_snprintf(token + 2 * i, 3, "%02x", bytes[i]);
    return 0;
}

static bool is_token(const char *text)
{
    size_t length = strlen(text);
    for (size_t i = 0; i < length; i++)
        if (!g_ascii_isgraph(text[i]))
            return false;
    return length >= TOKEN_MIN_LENGTH && length <= TOKEN_MAX_LENGTH;
}

int token_read(const char *path, char token[TOKEN_SIZE], struct error *error)
{
    char text[FILE_LIMIT_BYTES] = "";
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof text - 1) < 0)
        return error_set(error, -errno, "cannot read the token file %s: %s", path,
                         g_strerror(errno));

    char *start = g_str_has_prefix(text, BYTE_ORDER_MARK) ? text + strlen(BYTE_ORDER_MARK) : text;
    if (!is_token(g_strstrip(start)))
        return error_set(error, -EINVAL,
                         "%s must hold one token of %d to %d ASCII characters without spaces; "
                         "delete it to have a new one made",
                         path, TOKEN_MIN_LENGTH, TOKEN_MAX_LENGTH);
    g_strlcpy(token, start, TOKEN_SIZE);
    return 0;
}

static int load_or_create(const char *path, int mode, char token[TOKEN_SIZE], struct error *error)
{
    int result = token_read(path, token, error);
    if (result != -ENOENT)
        return result;
    result = token_generate(token, error);
    if (result < 0)
        return result;

    g_autofree char *line = g_strconcat(token, "\n", NULL);
    g_autoptr(GError) failure = NULL;
    GFileSetContentsFlags flags = G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE;
    if (!g_file_set_contents_full(path, line, -1, flags, mode, &failure))
        return error_set(error, -EIO, "cannot write the token file %s (%s); see --token-file", path,
                         failure->message);
    return 0;
}

int tokens_load_or_create(const char *path, struct tokens *tokens, struct error *error)
{
    g_autofree char *read_path = g_strconcat(path, ".read", NULL);
    int result = load_or_create(path, 0600, tokens->full, error);
    return result < 0 ? result : load_or_create(read_path, 0640, tokens->read, error);
}

bool token_matches(const char *token, const char *candidate)
{
    /* Digests have one length, so the time tells nothing of the token's length either. */
    g_autofree char *left = g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
    g_autofree char *right = g_compute_checksum_for_string(G_CHECKSUM_SHA256, candidate, -1);
    volatile unsigned difference = 0;
    for (size_t i = 0; left[i]; i++)
        difference |= (unsigned)(left[i] ^ right[i]);
    return difference == 0 && *token;
}
