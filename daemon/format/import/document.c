/* Builds a flat JSON document from yajl's events. */
#include "format/import/document.h"

#include <math.h>
#include <string.h>
#include <yajl/yajl_parse.h>

/* yajl scans a token again from its start each time that more of it arrives. */
enum {
    FEED_BYTES = 4 << 20
};

struct document {
    GArray *values; /* struct json_value */
    GArray *open;   /* the indices of the containers that are not closed yet */
    GStringChunk *strings;
    const char *key;
};

/* Each callback returns false past a limit. */
static int add(struct document *document, struct json_value value)
{
    value.key = g_steal_pointer(&document->key);
    value.span = 1;
    g_array_append_val(document->values, value);
    return document->values->len <= DOCUMENT_MAX_VALUES;
}

static const char *keep_text(struct document *document, const unsigned char *text, size_t length)
{
    g_autofree char *copy = g_strndup((const char *)text, length);

    return g_string_chunk_insert_const(document->strings, copy);
}

static int on_null(void *document)
{
    return add(document, (struct json_value){.type = JSON_VALUE_OTHER});
}

static int on_boolean(void *document, int value)
{
    return add(document, (struct json_value){.type = JSON_VALUE_OTHER, .number = value});
}

static int on_number(void *document, const char *text, size_t length)
{
    g_autofree char *copy = g_strndup(text, length);
    double number = g_ascii_strtod(copy, NULL);

    return add(document,
               (struct json_value){.type = isfinite(number) ? JSON_VALUE_NUMBER : JSON_VALUE_OTHER,
                                   .number = number});
}

static int on_text(void *document, const unsigned char *text, size_t length)
{
    return add(document, (struct json_value){.type = JSON_VALUE_TEXT,
                                             .text = keep_text(document, text, length)});
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    struct document *document = context;

    document->key = keep_text(document, text, length);
    return true;
}

static int open_container(struct document *document, enum json_type type)
{
    g_array_append_val(document->open, document->values->len);
    return add(document, (struct json_value){.type = type}) &&
           document->open->len <= DOCUMENT_MAX_NESTING;
}

static int on_object(void *document)
{
    return open_container(document, JSON_VALUE_OBJECT);
}

static int on_array(void *document)
{
    return open_container(document, JSON_VALUE_ARRAY);
}

static int on_end(void *context)
{
    struct document *document = context;
    guint index = g_array_index(document->open, guint, document->open->len - 1);

    g_array_index(document->values, struct json_value, index).span = document->values->len - index;
    g_array_set_size(document->open, document->open->len - 1);
    return true;
}

static int explain(yajl_handle parser, yajl_status status, size_t offset, struct error *error)
{
    if (status == yajl_status_client_canceled)
        return error_set(error, -E2BIG, "its JSON is past the limit of %d values or %d levels",
                         DOCUMENT_MAX_VALUES, DOCUMENT_MAX_NESTING);
    unsigned char *cause = yajl_get_error(parser, false, NULL, 0);
    error_format(error, "its JSON is broken at byte %zu: %s", offset, g_strchomp((char *)cause));
    yajl_free_error(parser, cause);
    return -EINVAL;
}

/* A trace's array of events need not be closed, so that a process can be killed as it writes. */
static bool is_open_trace(struct document *document)
{
    if (document->open->len != 1 || document->values->len < 2)
        return false;

    const struct json_value *root = document_root(document);
    return root->type == JSON_VALUE_ARRAY && value_member(root + 1, "ph") && on_end(document);
}

static int feed(yajl_handle parser, struct document *document, struct source *source,
                size_t max_bytes, struct error *error)
{
    const char *bytes = NULL;
    size_t size = 0;

    for (size_t offset = 0; offset <= max_bytes; offset += size) {
        int result = source_peek(source, FEED_BYTES, &bytes, &size, error);
        if (result)
            return result;
        if (size == 0 && is_open_trace(document))
            return 0;
        yajl_status status = size ? yajl_parse(parser, (const unsigned char *)bytes, size)
                                  : yajl_complete_parse(parser);
        if (status != yajl_status_ok)
            return explain(parser, status, offset + (size ? yajl_get_bytes_consumed(parser) : 0),
                           error);
        if (size == 0)
            return 0;
        source_skip(source, size);
    }
    return error_set(error, -E2BIG, "it is larger than the limit of %zu MiB for JSON",
                     max_bytes >> 20);
}

int document_parse(struct source *source, size_t max_bytes, struct document **document,
                   struct error *error)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_text,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_end,
    };
    g_autoptr(Document) parsed = g_new0(struct document, 1);
    yajl_handle parser = yajl_alloc(&callbacks, NULL, parsed);

    parsed->values = g_array_new(false, false, sizeof(struct json_value));
    parsed->open = g_array_new(false, false, sizeof(guint));
    parsed->strings = g_string_chunk_new(1 << 16);
    /* Invalid UTF-8 is accepted here, and repaired by frame_copy(). */
    yajl_config(parser, yajl_dont_validate_strings, 1);
    int result = feed(parser, parsed, source, max_bytes, error);
    yajl_free(parser);
    if (result == 0)
        *document = g_steal_pointer(&parsed);
    return result;
}

void document_free(struct document *document)
{
    if (!document)
        return;
    g_array_unref(document->values);
    g_array_unref(document->open);
    g_string_chunk_free(document->strings);
    g_free(document);
}

const struct json_value *document_root(const struct document *document)
{
    return &g_array_index(document->values, struct json_value, 0);
}

const struct json_value *value_member(const struct json_value *object, const char *key)
{
    if (!object || object->type != JSON_VALUE_OBJECT)
        return NULL;
    for (const struct json_value *member = object + 1; member < object + object->span;
         member += member->span)
        if (strcmp(member->key, key) == 0)
            return member;
    return NULL;
}

const struct json_value *value_first(const struct json_value *array)
{
    return array && array->type == JSON_VALUE_ARRAY && array->span > 1 ? array + 1 : NULL;
}

const struct json_value *value_next(const struct json_value *array, const struct json_value *item)
{
    return item && item + item->span < array + array->span ? item + item->span : NULL;
}

double value_number(const struct json_value *value, double otherwise)
{
    return value && value->type == JSON_VALUE_NUMBER ? value->number : otherwise;
}

const char *value_text(const struct json_value *value)
{
    return value && value->type == JSON_VALUE_TEXT ? value->text : "";
}

bool value_is_true(const struct json_value *value)
{
    return value && (value->type == JSON_VALUE_OTHER || value->type == JSON_VALUE_NUMBER) &&
           value->number == 1;
}

int64_t value_index(const struct json_value *value, uint32_t count)
{
    double number = value_number(value, -1);

    return number >= 0 && number < count && number == floor(number) ? (int64_t)number : -1;
}
