/* A JSON document as one flat array of values, each before those inside it. JSON libraries build
 * their trees by recursion, which would overflow on a profile that nests as deeply as its stacks.
 *
 * Every accessor takes NULL and values of the wrong type, and then yields NULL or the default. */
#pragma once

#include "format/import/source.h"

#include <stdint.h>

enum {
    DOCUMENT_MAX_VALUES = 40000000,
    DOCUMENT_MAX_NESTING = 200000
};

enum json_type {
    JSON_VALUE_OTHER,
    JSON_VALUE_NUMBER,
    JSON_VALUE_TEXT,
    JSON_VALUE_ARRAY,
    JSON_VALUE_OBJECT
};

struct json_value {
    const char *key; /* if it is a member of an object */
    union {
        double number;
        const char *text;
    };
    uint32_t span; /* of values, itself and all inside it */
    enum json_type type;
};

struct document;

int document_parse(struct source *source, size_t max_bytes, struct document **document,
                   struct error *error);
void document_free(struct document *document);
typedef struct document Document;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, document_free)

const struct json_value *document_root(const struct document *document);

const struct json_value *value_member(const struct json_value *object, const char *key);
const struct json_value *value_first(const struct json_value *array);
const struct json_value *value_next(const struct json_value *array, const struct json_value *item);
double value_number(const struct json_value *value, double otherwise);
const char *value_text(const struct json_value *value); /* or "" */
bool value_is_true(const struct json_value *value);

/* A whole number from 0 to `count` - 1, or -1. */
int64_t value_index(const struct json_value *value, uint32_t count);

#define FOR_EACH_ITEM(item, array)                                                                 \
    for (const struct json_value *item##_array = (array), *(item) = value_first(item##_array);     \
         (item); (item) = value_next(item##_array, (item)))
