/* Turns label sets into stored text, and back. */
#include "store/series/label_text.h"

#include <jansson.h>

static json_t *value_to_json(const struct label *label)
{
    if (!label->unit)
        return json_string(label->value);
    return json_pack("[Is]", (json_int_t)g_ascii_strtoll(label->value, NULL, 10), label->unit);
}

char *label_text_write(const struct label_set *set)
{
    json_auto_t *object = json_object();

    for (uint32_t i = 0; i < set->count; i++)
        json_object_set_new(object, set->labels[i].key, value_to_json(&set->labels[i]));
    return json_dumps(object, JSON_COMPACT);
}

/* The labels point into `object` and `numbers`. */
static void append_labels(GArray *labels, json_t *object, GPtrArray *numbers)
{
    for (void *member = json_object_iter(object); member;
         member = json_object_iter_next(object, member)) {
        json_t *value = json_object_iter_value(member);
        struct label label = {json_object_iter_key(member), json_string_value(value)};
        json_int_t number = 0;

        if (json_is_array(value) && json_unpack(value, "[Is]", &number, &label.unit) == 0) {
            g_ptr_array_add(numbers, g_strdup_printf("%" JSON_INTEGER_FORMAT, number));
            label.value = numbers->pdata[numbers->len - 1];
        }
        if (label.value)
            g_array_append_val(labels, label);
    }
}

struct label_set *label_text_read(const char *first, const char *second)
{
    json_auto_t *first_object = json_loads(first, 0, NULL);
    json_auto_t *second_object = json_loads(second, 0, NULL);
    g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(struct label));
    g_autoptr(GPtrArray) numbers = g_ptr_array_new_with_free_func(g_free);

    append_labels(labels, first_object, numbers);
    append_labels(labels, second_object, numbers);
    return label_set_new((const void *)labels->data, labels->len);
}
