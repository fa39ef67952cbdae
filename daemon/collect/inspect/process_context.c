/* Follows the reading protocol, and decodes the few fields of the payload that are used. */
#include "collect/inspect/process_context.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "bpf/walk/label_source.h"
#include "process/procfs.h"

#define SIGNATURE "OTEL_CTX"

enum {
    VERSION = 2,
    MAX_PAYLOAD_BYTES = 256 * 1024,
    MAX_RESOURCE_LABELS = 8,
    MAX_THREAD_KEYS = 256,
};

/* The numbers of fields. */
enum {
    CONTEXT_RESOURCE = 1,
    CONTEXT_ATTRIBUTES = 2,
    RESOURCE_ATTRIBUTES = 1,
    PAIR_KEY = 1,
    PAIR_VALUE = 2,
    VALUE_STRING = 1,
    VALUE_ARRAY = 5,
    ARRAY_VALUES = 1,
};

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_64_BITS = 1,
    WIRE_BYTES = 2,
    WIRE_32_BITS = 5,
};

struct context_header {
    char signature[8];
    uint32_t version;
    uint32_t payload_bytes;
    uint64_t published_ns; /* 0 while it is written */
    uint64_t payload;
};

/* The store knows these already, or they would only use up its room for keys. */
static const char *const left_out_prefixes[] = {"process.",   "host.",      "os.",
                                                "container.", "telemetry.", NULL};

/* Moves to the next field of that number which holds bytes or a message. */
static bool next_field(struct cursor *message, uint64_t number, struct cursor *out)
{
    while (cursor_remaining(message)) {
        uint64_t tag = cursor_varint(message);
        enum wire_type type = tag & 7;

        if (type == WIRE_VARINT) {
            cursor_varint(message);
        } else if (type == WIRE_64_BITS || type == WIRE_32_BITS) {
            cursor_bytes(message, type == WIRE_64_BITS ? 8 : 4);
        } else {
            uint64_t size_bytes = type == WIRE_BYTES ? cursor_varint(message) : UINT64_MAX;
            const uint8_t *bytes = cursor_bytes(message, size_bytes);

            if (bytes && tag >> 3 == number) {
                *out = cursor_over(bytes, size_bytes);
                return true;
            }
        }
    }
    return false;
}

/* Empty if it is missing. */
static struct cursor field_of(struct cursor message, uint64_t number)
{
    struct cursor field = cursor_over("", 0);

    next_field(&message, number, &field);
    return field;
}

static char *text_of(struct cursor message, uint64_t number)
{
    struct cursor field = field_of(message, number);

    return g_utf8_make_valid((const char *)field.data,
                             (gssize)MIN(field.size, LABEL_MAX_TEXT_BYTES));
}

static bool is_left_out(const char *key)
{
    for (const char *const *prefix = left_out_prefixes; *prefix; prefix++)
        if (g_str_has_prefix(key, *prefix))
            return true;
    return false;
}

static void take_resource(GPtrArray *labels, struct cursor resource, bool of_service)
{
    for (struct cursor pair; labels->len < 2 * MAX_RESOURCE_LABELS &&
                             next_field(&resource, RESOURCE_ATTRIBUTES, &pair);) {
        g_autofree char *key = text_of(pair, PAIR_KEY);
        g_autofree char *value = text_of(field_of(pair, PAIR_VALUE), VALUE_STRING);

        if (!*value || is_left_out(key) || g_str_has_prefix(key, "service.") != of_service)
            continue;
        g_ptr_array_add(labels, g_steal_pointer(&key));
        g_ptr_array_add(labels, g_steal_pointer(&value));
    }
}

static void take_attribute(struct process_context *context, struct cursor pair)
{
    static const char *const schemas[] = {"tlsdesc_v1_dev", "tlsdesc_v1", "tls_v1", NULL};
    g_autofree char *key = text_of(pair, PAIR_KEY);
    struct cursor value = field_of(pair, PAIR_VALUE);

    if (g_str_equal(key, "threadlocal.schema_version")) {
        g_autofree char *schema = text_of(value, VALUE_STRING);

        context->has_thread_records = g_strv_contains(schemas, schema);
    } else if (g_str_equal(key, "threadlocal.attribute_key_map")) {
        struct cursor array = field_of(value, VALUE_ARRAY);

        while (context->thread_keys->len < MAX_THREAD_KEYS &&
               next_field(&array, ARRAY_VALUES, &value))
            g_ptr_array_add(context->thread_keys, text_of(value, VALUE_STRING));
    }
}

void process_context_clear(struct process_context *context)
{
    g_clear_pointer(&context->resource, g_ptr_array_unref);
    g_clear_pointer(&context->thread_keys, g_ptr_array_unref);
    context->has_thread_records = false;
}

void process_context_parse(struct process_context *context, const void *payload, size_t size_bytes)
{
    struct cursor message = cursor_over(payload, size_bytes);

    process_context_clear(context);
    context->resource = g_ptr_array_new_with_free_func(g_free);
    context->thread_keys = g_ptr_array_new_with_free_func(g_free);
    take_resource(context->resource, field_of(message, CONTEXT_RESOURCE), true);
    take_resource(context->resource, field_of(message, CONTEXT_RESOURCE), false);
    for (struct cursor pair; next_field(&message, CONTEXT_ATTRIBUTES, &pair);)
        take_attribute(context, pair);
}

static bool read_header(const struct process_memory *memory, uint64_t address,
                        struct context_header *out)
{
    return address && !process_memory_read(memory, address, out, sizeof(*out)) &&
           !memcmp(out->signature, SIGNATURE, sizeof(out->signature)) && out->version == VERSION;
}

void process_context_refresh(struct process_context *context, const struct process_memory *memory)
{
    struct context_header before;
    struct context_header after;

    if (!read_header(memory, context->address, &before) || !before.published_ns ||
        before.published_ns == context->published_ns || before.payload_bytes > MAX_PAYLOAD_BYTES)
        return;

    g_autofree uint8_t *payload = g_malloc(before.payload_bytes + 1);

    if (process_memory_read(memory, before.payload, payload, before.payload_bytes) ||
        !read_header(memory, context->address, &after) || memcmp(&before, &after, sizeof(before)))
        return;
    context->published_ns = before.published_ns;
    process_context_parse(context, payload, before.payload_bytes);
}

/* The mapping is named /memfd:OTEL_CTX, [anon_shmem:OTEL_CTX] or [anon:OTEL_CTX]. */
static uint64_t find_header(const struct process_memory *memory, pid_t pid)
{
    AUTO_FD fd = procfs_open(procfs_live_thread(pid), "maps", O_RDONLY);
    g_autoptr(FILE) maps = fd >= 0 ? fdopen(fd, "r") : NULL;
    struct context_header header;
    char line[512];

    if (maps)
        fd = -1;
    while (maps && fgets(line, sizeof(line), maps)) {
        uint64_t start = strstr(line, ":" SIGNATURE) ? g_ascii_strtoull(line, NULL, 16) : 0;

        if (read_header(memory, start, &header))
            return start;
    }
    return 0;
}

void process_context_find(struct process_context *context, const struct process_memory *memory,
                          pid_t pid)
{
    struct context_header header;

    if (process_memory_is_free(memory) && !read_header(memory, context->address, &header))
        context->address = find_header(memory, pid);
    process_context_refresh(context, memory);
}
