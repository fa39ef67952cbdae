/* The SQL that means what select.c decides for a store. */
#include "store/fleet/conditions.h"

#include <string.h>

void conditions_add_text(GString *sql, const char *text)
{
    g_string_append(sql, "unhex('");
    for (; *text; text++)
        g_string_append_printf(sql, "%02X", (unsigned char)*text);
    g_string_append(sql, "')");
}

/* In `test`, each ? stands for the value. */
static void add_test(GString *sql, const char *test, const char *value)
{
    for (const char *letter = test; *letter; letter++)
        if (*letter == '?')
            conditions_add_text(sql, value);
        else
            g_string_append_c(sql, *letter);
}

static void add_alternatives(GString *sql, const char *test, const GPtrArray *values,
                             bool may_exclude)
{
    bool has_any = false;

    for (guint i = 0; i < values->len; i++) {
        if (may_exclude && selection_is_exclusion(values->pdata[i]))
            continue;
        g_string_append(sql, has_any ? " OR " : " AND (");
        add_test(sql, test, values->pdata[i]);
        has_any = true;
    }
    g_string_append(sql, has_any ? ")" : "");
    for (guint i = 0; may_exclude && i < values->len; i++) {
        if (!selection_is_exclusion(values->pdata[i]))
            continue;
        g_string_append(sql, " AND NOT (");
        add_test(sql, test, (const char *)values->pdata[i] + 1);
        g_string_append_c(sql, ')');
    }
}

static void add_any(GString *sql, const char *test, const GPtrArray *values)
{
    add_alternatives(sql, test, values, false);
}

void conditions_add_hosts(GString *sql, const struct selection *selection)
{
    add_alternatives(sql, "host = ?", selection->hosts, true);
}

void conditions_add_processes(GString *sql, const struct selection *selection)
{
    g_autoptr(GPtrArray) cgroups = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; i < selection->pids->len; i++)
        g_string_append_printf(sql, "%s%u%s", i ? ", " : " AND pid IN (",
                               g_array_index(selection->pids, uint32_t, i),
                               i + 1 == selection->pids->len ? ")" : "");
    if (selection->process)
        add_test(sql, " AND toString(process) = ?", selection->process);
    for (guint i = 0; i < selection->cgroups->len; i++)
        g_ptr_array_add(cgroups, selection_cgroup_prefix(selection->cgroups->pdata[i]));
    add_any(sql, "service = ?", selection->services);
    add_any(sql, "comm = ?", selection->comms);
    add_any(sql, "exe = ?", selection->exes);
    add_any(sql, "unit = ? OR unit = concat(?, '.service')", selection->units);
    /* A short name, such as `db`, is not taken for the start of a named container's ID. */
    add_any(sql,
            "container_name = ? OR "
            "(position(container, ?) = 1 AND (length(?) >= 3 OR container_name = ''))",
            selection->containers);
    add_any(sql, "position(concat(cgroup, '/'), ?) = 1", cgroups);
    add_any(sql, "namespace = ?", selection->namespaces);
    add_any(sql, "workload = ?", selection->workloads);
    add_alternatives(sql, "pod = ? OR " POD_SQL " = ?", selection->pods, true);
}

char **conditions_label_keys(const struct selection *selection)
{
    GPtrArray *keys = g_ptr_array_new();

    for (guint i = 0; i < selection->labels->len; i++) {
        const char *condition = selection->labels->pdata[i];
        g_autofree char *key = g_strndup(condition, strcspn(condition, "="));

        if (!g_ptr_array_find_with_equal_func(keys, key, g_str_equal, NULL))
            g_ptr_array_add(keys, g_steal_pointer(&key));
    }
    g_ptr_array_add(keys, NULL);
    return (char **)g_ptr_array_free(keys, false);
}

void conditions_add_has_key(GString *sql, const char *key)
{
    add_test(sql, "arrayExists(label -> position(label, concat(?, '=')) = 1, labels)", key);
}

void conditions_add_label(GString *sql, const struct selection *selection, const char *key)
{
    g_autofree char *start = g_strconcat(key, "=", NULL);

    g_string_append(sql, " AND (0");
    for (guint i = 0; i < selection->labels->len; i++) {
        const char *condition = selection->labels->pdata[i];

        if (g_str_equal(condition, start))
            conditions_add_has_key(g_string_append(sql, " OR NOT "), key);
        else if (g_str_has_prefix(condition, start))
            add_test(sql, " OR has(labels, ?)", condition);
    }
    g_string_append_c(sql, ')');
}

static void add_choices(GString *sql, const char *column, unsigned mask, const char *const *names,
                        unsigned count)
{
    if (!mask)
        return;
    g_string_append(sql, " AND (kind = 'cpu'");
    for (unsigned i = 1; i < count; i++)
        if (mask & (1U << i))
            g_string_append_printf(sql, " OR %s = '%s'", column, names[i]);
    g_string_append_c(sql, ')');
}

void conditions_add_waits(GString *sql, const struct selection *selection)
{
    add_choices(sql, "state", selection->states, wait_state_names, STATE_COUNT);
    add_choices(sql, "reason", selection->reasons, wait_reason_names, REASON_COUNT);
}
