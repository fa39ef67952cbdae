/* Of labels with one key, the first counts. Only within an OpenTelemetry record does the last. */
#include "collect/inspect/label_words.h"

#include "base/cursor.h"
#include "bpf/walk/label_source.h"

enum {
    TRACE_ID_BYTES = 16,
    SPAN_ID_BYTES = 8,
    MAX_LABELS = 32,
};

struct label_reading {
    struct process_context *context;
    const struct process_memory *memory;
    struct label labels[MAX_LABELS]; /* their texts are owned */
    size_t count;
    bool is_partial;
};

/* Takes both texts. */
static void add_label(struct label_reading *reading, char *key, char *value, bool replaces)
{
    struct label label = {key, value};
    size_t at = 0;

    while (at < reading->count && !g_str_equal(reading->labels[at].key, key))
        at++;
    if (at < reading->count && replaces) {
        label = reading->labels[at];
        reading->labels[at] = (struct label){key, value};
    } else if (at == MAX_LABELS) {
        reading->is_partial = true;
    } else if (at == reading->count && *key) {
        reading->labels[reading->count++] = label;
        return;
    }
    g_free((char *)label.key);
    g_free((char *)label.value);
}

static char *make_text(struct label_reading *reading, const uint8_t *bytes, size_t size_bytes,
                       bool is_cut)
{
    is_cut |= size_bytes > LABEL_MAX_TEXT_BYTES;
    size_bytes = bytes ? MIN(size_bytes, LABEL_MAX_TEXT_BYTES) : 0;

    char *text = g_utf8_make_valid(size_bytes ? (const char *)bytes : "", (gssize)size_bytes);

    if (!is_cut)
        return text;

    g_autofree char *start = text;

    reading->is_partial = true;
    return g_strconcat(start, "…", NULL);
}

/* An ID of zeros means that there is none. */
static void add_id(struct label_reading *reading, const char *key, struct cursor *record,
                   size_t size_bytes)
{
    const uint8_t *bytes = cursor_bytes(record, size_bytes);
    char text[2 * TRACE_ID_BYTES + 1] = {0};

    for (size_t i = 0; bytes && i < 2 * size_bytes; i++)
        text[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    if (text[strspn(text, "0")])
        add_label(reading, g_strdup(key), g_strdup(text), false);
}

static const char *find_key(struct label_reading *reading, unsigned index, bool *was_refreshed)
{
    struct process_context *context = reading->context;

    if ((!context->thread_keys || index >= context->thread_keys->len) && reading->memory &&
        !*was_refreshed) {
        *was_refreshed = true;
        process_context_refresh(context, reading->memory);
    }
    return context->thread_keys && index < context->thread_keys->len
               ? context->thread_keys->pdata[index]
               : NULL;
}

static void add_record(struct label_reading *reading, struct cursor record)
{
    bool was_refreshed = false;

    add_id(reading, "trace_id", &record, TRACE_ID_BYTES);
    add_id(reading, "span_id", &record, SPAN_ID_BYTES);
    cursor_seek(&record, OTEL_HEADER_BYTES);
    while (cursor_remaining(&record)) {
        uint8_t index = cursor_u8(&record);
        uint8_t length = cursor_u8(&record);
        const uint8_t *value = cursor_bytes(&record, length);
        const char *key = value ? find_key(reading, index, &was_refreshed) : NULL;

        if (key)
            add_label(reading, g_strdup(key), make_text(reading, value, length, false), true);
    }
}

/* The query may hold secrets, and is never kept. */
static void add_route(struct label_reading *reading, const uint8_t *uri, struct label_text text)
{
    const uint8_t *query = memchr(uri, '?', text.size_bytes);

    add_label(reading, g_strdup("route"),
              make_text(reading, uri, query ? (size_t)(query - uri) : text.size_bytes,
                        !query && text.flags & LABEL_TEXT_CUT),
              false);
}

/* Returns a key or a value, or NULL after a record or a URI. Reading an absent text brings its page
 * in. */
static char *take_text(struct label_reading *reading, struct cursor *words)
{
    struct label_text text = {cursor_u32(words)};
    uint8_t late[LABEL_MAX_TEXT_BYTES];
    const uint8_t *bytes = NULL;

    text.flags = cursor_u32(words);
    if (text.flags & LABEL_TEXT_ABSENT) {
        uint64_t address = cursor_u64(words);

        if (!(text.flags & LABEL_TEXT_OTEL) && reading->memory && text.size_bytes <= sizeof(late) &&
            !process_memory_read(reading->memory, address, late, text.size_bytes))
            bytes = late;
    } else {
        bytes = cursor_bytes(words, (text.size_bytes + UINT64_C(7)) / 8 * 8);
    }
    if (text.flags & LABEL_TEXT_URI) {
        if (bytes && bytes != late)
            add_route(reading, bytes, text);
        return NULL;
    }
    reading->is_partial |= !bytes || text.flags & LABEL_TEXT_CUT;
    if (!(text.flags & LABEL_TEXT_OTEL))
        return make_text(reading, bytes, text.size_bytes, bytes && text.flags & LABEL_TEXT_CUT);
    if (bytes)
        add_record(reading, cursor_over(bytes, text.size_bytes));
    return NULL;
}

struct label_set *label_words_read(const uint64_t *words, size_t count,
                                   struct process_context *context,
                                   const struct process_memory *memory, bool *is_partial)
{
    struct label_reading reading = {context, memory};
    struct cursor texts = cursor_over(words, count ? 8 * (count - 1) : 0);
    struct label kept[MAX_LABELS];
    size_t kept_count = 0;

    while (cursor_remaining(&texts)) {
        char *key = take_text(&reading, &texts);

        if (key)
            add_label(&reading, key, take_text(&reading, &texts) ?: g_strdup(""), false);
    }
    for (guint i = 0; context->resource && i < context->resource->len; i += 2)
        add_label(&reading, g_strdup(context->resource->pdata[i]),
                  g_strdup(context->resource->pdata[i + 1]), false);
    /* In a selection, an empty value stands for a missing key. */
    for (size_t i = 0; i < reading.count; i++)
        if (*reading.labels[i].value)
            kept[kept_count++] = reading.labels[i];

    struct label_set *set = label_set_new(kept, kept_count);

    for (size_t i = 0; i < reading.count; i++) {
        g_free((char *)reading.labels[i].key);
        g_free((char *)reading.labels[i].value);
    }
    *is_partial = reading.is_partial || (count && words[count - 1] & LABELS_ARE_PARTIAL);
    return set;
}
