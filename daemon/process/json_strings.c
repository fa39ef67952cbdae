/* Follows yajl's events, and keeps the path to the current value. */
#include "process/json_strings.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>
#include <yajl/yajl_parse.h>

enum {
    MAX_DEPTH = 32,
    BLOCK_BYTES = 64 << 10
};

struct json_walk {
    json_string_fn *visit;
    void *data;
    GString *path;
    size_t starts[MAX_DEPTH]; /* the length of the path to each open object or array */
    unsigned depth;
};

static int on_key(void *context, const unsigned char *key, size_t length)
{
    struct json_walk *walk = context;

    g_string_truncate(walk->path, walk->starts[walk->depth - 1]);
    g_string_append_c(walk->path, '/');
    /* A key with a NUL must not pass for the key that it begins with. */
    if (memchr(key, 0, length))
        g_string_append_c(walk->path, '?');
    else
        g_string_append_len(walk->path, (const char *)key, MIN(length, JSON_STRINGS_MAX_LENGTH));
    return true;
}

static int on_object(void *context)
{
    struct json_walk *walk = context;

    if (walk->depth == MAX_DEPTH)
        return false;
    walk->starts[walk->depth++] = walk->path->len;
    return true;
}

static int on_array(void *context)
{
    return on_object(context) && on_key(context, (const unsigned char *)"#", 1);
}

static int on_end(void *context)
{
    struct json_walk *walk = context;

    g_string_truncate(walk->path, walk->starts[--walk->depth]);
    return true;
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    const struct json_walk *walk = context;

    if (MAX(length, walk->path->len) > JSON_STRINGS_MAX_LENGTH || memchr(text, 0, length))
        return true;
    g_autofree char *value = g_strndup((const char *)text, length);

    walk->visit(walk->path->str, value, walk->data);
    return true;
}

void json_strings_read(int fd, json_string_fn *visit, void *data)
{
    static const yajl_callbacks callbacks = {
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_end,
    };
    g_autoptr(GString) path = g_string_new(NULL);
    g_autofree unsigned char *block = g_malloc(BLOCK_BYTES);
    struct json_walk walk = {visit, data, path};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &walk);
    ssize_t size = 0;

    for (size_t total = 0; total < JSON_STRINGS_MAX_BYTES; total += size) {
        size = read(fd, block, BLOCK_BYTES);
        if (size <= 0 || yajl_parse(parser, block, size) != yajl_status_ok)
            break;
    }
    yajl_free(parser);
}
