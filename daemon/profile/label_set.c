/* Builds and searches sets of labels. */
#include "profile/label_set.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* As OpenTelemetry's and Pyroscope's SDKs spell them. */
static const char *const per_request_keys[] = {"trace_id", "span_id", NULL};

bool label_key_is_per_request(const char *key)
{
    return g_strv_contains(per_request_keys, key);
}

static int compare_labels(const void *left, const void *right)
{
    const struct label *a = left;
    const struct label *b = right;

    return strcmp(a->key, b->key) ?: strcmp(a->value, b->value) ?: g_strcmp0(a->unit, b->unit);
}

static void append_valid(GString *texts, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    g_string_append_len(texts, valid, (gssize)strlen(valid) + 1);
}

static const char *next_text(const char **cursor)
{
    const char *text = *cursor;

    *cursor += strlen(text) + 1;
    return text;
}

static uint64_t identity_of(const struct label_set *set)
{
    uint64_t hash = 0;

    for (const struct label *label = set->labels; label < set->labels + set->count; label++) {
        hash = XXH3_64bits_withSeed(label->key, strlen(label->key) + 1, hash);
        hash = XXH3_64bits_withSeed(label->value, strlen(label->value) + 1, hash);
        hash = XXH3_64bits_withSeed(label->unit, label->unit ? strlen(label->unit) + 1 : 0, hash);
    }
    return hash ?: 1;
}

struct label_set *label_set_new(const struct label *labels, size_t count)
{
    if (count == 0)
        return NULL;

    g_autoptr(GString) texts = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        append_valid(texts, labels[i].key);
        append_valid(texts, labels[i].value);
        if (labels[i].unit)
            append_valid(texts, labels[i].unit);
    }
    struct label_set *set = g_malloc(sizeof(*set) + count * sizeof(*labels) + texts->len);
    const char *cursor = memcpy(set->labels + count, texts->str, texts->len);
    set->count = (uint32_t)count;
    for (size_t i = 0; i < count; i++) {
        set->labels[i].key = next_text(&cursor);
        set->labels[i].value = next_text(&cursor);
        set->labels[i].unit = labels[i].unit ? next_text(&cursor) : NULL;
    }
    qsort(set->labels, count, sizeof(*labels), compare_labels);
    set->identity = identity_of(set);
    return set;
}

static bool meets(const struct label *labels, size_t count, const char *condition)
{
    size_t key_length = strcspn(condition, "=");
    const char *value = condition + key_length + 1;
    bool has_key = false;

    for (size_t i = 0; i < count; i++) {
        const struct label *label = &labels[i];
        if (strncmp(label->key, condition, key_length) != 0 || label->key[key_length] != '\0')
            continue;
        if (strcmp(label->value, value) == 0)
            return true;
        has_key = true;
    }
    return !has_key && !*value;
}

bool labels_match(const struct label *labels, size_t count, const GPtrArray *conditions)
{
    for (guint i = 0; i < conditions->len; i++) {
        const char *condition = conditions->pdata[i];
        size_t prefix_length = strcspn(condition, "=") + 1;
        bool is_met = meets(labels, count, condition);

        for (guint j = 0; j < conditions->len && !is_met; j++)
            is_met = strncmp(condition, conditions->pdata[j], prefix_length) == 0 &&
                     meets(labels, count, conditions->pdata[j]);
        if (!is_met)
            return false;
    }
    return true;
}

bool label_set_matches(const struct label_set *set, const GPtrArray *conditions)
{
    return labels_match(set ? set->labels : NULL, set ? set->count : 0, conditions);
}

char *label_set_group_name(const struct label_set *set, const char *key)
{
    GString *name = g_string_new(NULL);

    for (uint32_t i = 0; set && i < set->count; i++)
        if (strcmp(set->labels[i].key, key) == 0)
            g_string_append_printf(name, "%s%s", name->len ? "," : "", set->labels[i].value);
    if (name->len == 0)
        g_string_printf(name, "[no %s]", key);
    return g_string_free(name, false);
}
