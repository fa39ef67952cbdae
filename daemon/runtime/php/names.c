/* A function is named from the sample's excerpts, or else from the process. Its strings must hash
 * to what BPF saw, so memory that a later request has reused gives no name. */
#include "runtime/php/names.h"

#include <string.h>

enum {
    TYPE_MASK = 0xf,
    TYPE_STRING = 6,
};

struct php_string {
    uint32_t references;
    uint32_t type_info;
    uint64_t hash; /* 0 until PHP needs it */
    uint64_t size_bytes;
};

/* DJB's times 33, with the top bit set. The bytes are signed, as they are for PHP on x86-64. */
static uint64_t hash_text(const char *text, size_t size_bytes)
{
    uint64_t hash = 5381;

    for (size_t i = 0; i < size_bytes; i++)
        hash = hash * 33 + (uint64_t)(int64_t)(signed char)text[i];
    return hash | UINT64_C(1) << 63;
}

/* As php_hash_string() finds it in the process, where the text follows a hash of 0 and its size. */
static uint64_t hash_tail(const char *text, uint64_t size_bytes)
{
    g_autofree uint8_t *string = g_malloc0(PHP_STRING_TEXT + size_bytes + PHP_TAIL_BYTES);
    __u64 tail[PHP_TAIL_BYTES / sizeof(__u64)];

    memcpy(string + PHP_STRING_LENGTH, &size_bytes, sizeof(size_bytes));
    memcpy(string + PHP_STRING_TEXT, text, size_bytes);
    memcpy(tail, string + php_tail_offset(size_bytes), sizeof(tail));
    return php_tail_hash(tail, size_bytes);
}

/* Returns NULL, and a hash of 0, unless the string is whole. */
static char *read_string(const struct reader *reader, const struct excerpts *excerpts,
                         uint64_t address, __u64 *hash)
{
    struct php_string string;

    *hash = 0;
    if (!address || !excerpts_read(excerpts, reader->memory, address, &string, sizeof(string)) ||
        (string.type_info & TYPE_MASK) != TYPE_STRING)
        return NULL;

    g_autofree char *text =
        reader_text(reader, excerpts, address + PHP_STRING_TEXT, string.size_bytes);

    if (!text || (string.hash && hash_text(text, string.size_bytes) != string.hash))
        return NULL;
    *hash = string.hash ?: hash_tail(text, string.size_bytes);
    return g_steal_pointer(&text);
}

/* Up to 8.3 a closure's name repeats the namespace. From 8.4 it says where it was written. */
static char *qualify(const char *class_name, const char *name)
{
    if (!name)
        return g_strdup("{main}");
    if (!class_name || g_str_has_prefix(name, "{closure:"))
        return g_strdup(name);
    return g_strconcat(class_name, "::", strchr(name, '{') ?: name, NULL);
}

static struct known_function *read_function(struct php_reader *php, const struct walk_frame *raw,
                                            const struct excerpts *excerpts)
{
    struct reader *reader = &php->reader;
    uint64_t address = walk_packed_address(raw->detail);
    struct php_function function;
    struct php_source source = {0};
    uint64_t class_address = 0;
    __u64 hashes[3];

    if (!excerpts_read(excerpts, reader->memory, address, &function, sizeof(function)))
        return NULL;
    if (function.type != PHP_INTERNAL_FUNCTION)
        excerpts_read(excerpts, reader->memory, address + php->layout.function_source, &source,
                      sizeof(source));
    if (function.scope)
        excerpts_read(excerpts, reader->memory, function.scope + PHP_CLASS_NAME, &class_address,
                      sizeof(class_address));

    g_autofree char *name = read_string(reader, excerpts, function.name, &hashes[0]);
    g_autofree char *class_name = read_string(reader, excerpts, class_address, &hashes[1]);
    g_autofree char *file = read_string(reader, excerpts, source.file, &hashes[2]);

    if (php_identity(hashes, source.first_line) != raw->object || (function.name && !name) ||
        (!name && !source.file))
        return NULL;

    g_autofree char *full = qualify(class_name, name);
    struct frame frame = {
        .name = full,
        .file = file,
        .first_line = source.first_line,
        .category = function.type == PHP_INTERNAL_FUNCTION ? CATEGORY_CORE : 0,
    };

    return reader_add(reader, (struct function_key){{raw->object}}, frame, 0);
}

void php_name_frame(void *state, const struct walk_frame *raw, struct frame_sink *sink)
{
    struct php_reader *php = state;
    struct known_function *function =
        reader_find(&php->reader, (struct function_key){{raw->object}});

    if (!function && reader_may_read(&php->reader, sink))
        function = read_function(php, raw, &sink->excerpts);
    reader_emit(&php->reader, function, raw->detail & WALK_PACKED_MAX, sink);
}
