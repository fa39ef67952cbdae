/* Stacks keep their frames and their IDs through chains, restarts and garbage collection. */
#include "rig.h"

enum {
    PATHS = 400,
    ROUNDS = 6,
};

/* Each path is a prefix of an earlier one, and then some new frames or none. */
static GPtrArray *branching_paths(GRand *random)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

    g_ptr_array_add(paths, g_strdup("m"));
    while (paths->len < PATHS) {
        GString *path = g_string_new(paths->pdata[g_rand_int_range(random, 0, paths->len)]);

        g_string_truncate(path, g_rand_int_range(random, 0, path->len) | 1);
        for (int i = g_rand_int_range(random, -40, 70) / (paths->len % 5 ? 10 : 1); i > 0; i--)
            g_string_append_printf(path, ";%c", g_rand_int_range(random, 'a', 'z'));
        g_ptr_array_add(paths, g_string_free(path, FALSE));
    }
    return paths;
}

static void assert_minute_has(struct rig *rig, int64_t from_ns, GHashTable *paths)
{
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(paths), (GCompareFunc)strcmp);
    g_autoptr(GString) expected = g_string_new(NULL);
    g_autofree char *select = g_strdup_printf(
        "SELECT 'web;' || path || ' ' || count FROM samples s JOIN stack_list l USING (stack) "
        "WHERE tier = 'minute' AND from_ns = %" G_GINT64_FORMAT
        " AND s.function = l.function AND l.function = substr(path, -1) ORDER BY path",
        from_ns);
    g_autofree char *from_sql = shell_text(rig->options.path, select);

    for (GList *link = sorted; link; link = link->next)
        g_string_append_printf(expected, "%sweb;%s %u", expected->len ? "\n" : "",
                               (char *)link->data,
                               GPOINTER_TO_UINT(g_hash_table_lookup(paths, link->data)));
    assert_folded(rig->options.path, from_ns, from_ns + NS_PER_MINUTE, "", expected->str);
    assert_string_equal(from_sql, expected->str);
}

static void every_stack_is_read_back_and_stored_once(void **state)
{
    struct rig *rig = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GPtrArray) paths = branching_paths(random);

    rig->options.retention_ns = 10 * NS_PER_MINUTE;
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
        int64_t start_ns = AT(round * 420);

        rig_open(rig, start_ns);
        for (int i = 0; i < PATHS / 2; i++) {
            char *path = paths->pdata[g_rand_int_range(random, 0, PATHS)];

            rig_tick(rig, 1, start_ns, path);
            g_hash_table_insert(
                counts, path,
                GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(counts, path)) + 1));
        }
        /* The round before expires meanwhile, and the stacks that only it had are collected. */
        rig_advance(rig, start_ns + 7 * NS_PER_MINUTE);
        assert_minute_has(rig, start_ns, counts);
        assert_int_equal(shell_number(rig->options.path,
                                      "SELECT count(*) - count(DISTINCT path) FROM stack_list"),
                         0);
        rig_close(rig);
    }
    assert_in_range(shell_number(rig->options.path, "SELECT count(*) FROM stacks"), 100,
                    PATHS * 2 / 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(every_stack_is_read_back_and_stored_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
