/* A hash table from a rule's bytes to its number. */
#include "unwind/rule_set.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <xxhash.h>

struct rule_set {
    GHashTable *numbers;
    size_t capacity;
};

static guint hash_rule(const void *rule)
{
    return (guint)XXH3_64bits(rule, sizeof(struct unwind_rule));
}

static gboolean equal_rules(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct unwind_rule)) == 0;
}

struct rule_set *rule_set_new(size_t capacity)
{
    struct rule_set *set = g_new(struct rule_set, 1);

    *set = (struct rule_set){g_hash_table_new_full(hash_rule, equal_rules, g_free, NULL), capacity};
    rule_set_add(set, &(struct unwind_rule){.kind = UNWIND_NONE});
    return set;
}

void rule_set_free(struct rule_set *set)
{
    g_hash_table_unref(set->numbers);
    g_free(set);
}

size_t rule_set_count(const struct rule_set *set)
{
    return g_hash_table_size(set->numbers);
}

int rule_set_add(struct rule_set *set, const struct unwind_rule *rule)
{
    void *number;

    if (g_hash_table_lookup_extended(set->numbers, rule, NULL, &number))
        return GPOINTER_TO_INT(number);
    if (rule_set_count(set) >= set->capacity)
        return -ENOSPC;
    number = GSIZE_TO_POINTER(rule_set_count(set));
    g_hash_table_insert(set->numbers, g_memdup2(rule, sizeof(*rule)), number);
    return GPOINTER_TO_INT(number);
}

static void place_rule(void *rule, void *number, void *list)
{
    ((struct unwind_rule *)list)[GPOINTER_TO_INT(number)] = *(const struct unwind_rule *)rule;
}

struct unwind_rule *rule_set_list(const struct rule_set *set)
{
    struct unwind_rule *list = g_new(struct unwind_rule, rule_set_count(set));

    g_hash_table_foreach(set->numbers, place_rule, list);
    return list;
}
