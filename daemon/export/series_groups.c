/* Groups a batch's processes by their labels, and keeps the groups that used most CPU time. */
#include "export/series_groups.h"

#include <stdlib.h>
#include <string.h>

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))
#define STAND_IN(service)                                                                          \
    {                                                                                              \
        .name = (service), .unit = "", .container = "", .pod = "", .pod_namespace = "",            \
        .container_name = "", .workload = ""                                                       \
    }

static const struct store_process kernel = STAND_IN("kernel");
static const struct store_process other = STAND_IN("other");

struct series_group {
    char *key;
    const struct store_process *labels;
    uint64_t cpu_ns;
    uint32_t rank;
};

static void group_free(void *group)
{
    g_free(((struct series_group *)group)->key);
    g_free(group);
}

static bool is_service(const struct store_process *process)
{
    return *process->pod || *process->container_name || g_str_has_suffix(process->unit, ".service");
}

static struct series_group *group_of(GHashTable *groups, const struct store_process *process)
{
    if (store_process_is_kernel_thread(process))
        process = &kernel;

    g_autofree char *service = store_process_service(process);
    g_autofree char *key =
        g_strjoin("/", process->pod_namespace, process->pod, process->container_name,
                  process->container, process->unit, service, NULL);
    struct series_group *group = g_hash_table_lookup(groups, key);

    if (!group) {
        group = g_new(struct series_group, 1);
        *group = (struct series_group){g_steal_pointer(&key), process};
        g_hash_table_insert(groups, group->key, group);
    }
    return group;
}

static int busiest_first(const void *left, const void *right)
{
    const struct series_group *a = left;
    const struct series_group *b = right;

    return COMPARE(b->cpu_ns, a->cpu_ns) ?: strcmp(a->key, b->key);
}

static void rank_groups(GHashTable *groups)
{
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(groups), busiest_first);
    uint32_t services = 0;
    uint32_t programs = 0;
    uint32_t rank = 0;

    for (GList *link = sorted; link; link = link->next) {
        struct series_group *group = link->data;
        bool fits = is_service(group->labels)
                        ? ++services <= SERIES_MAX_SERVICES
                        : group->labels == &kernel || ++programs <= SERIES_MAX_PROGRAMS;

        /* A program that is called "other" would be a second profile of that series. */
        if (fits && !g_str_equal(group->key, "/////other"))
            group->rank = ++rank;
        else
            group->labels = &other;
    }
}

static int compare_samples(const void *left, const void *right)
{
    const struct grouped_sample *a = left;
    const struct grouped_sample *b = right;

    return COMPARE(a->sample->kind, b->sample->kind) ?: COMPARE(a->rank, b->rank) ?: COMPARE(a->sample, b->sample);
}

struct grouped_sample *series_groups_sort(const GArray *samples)
{
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, group_free);
    g_autofree struct series_group **chosen = g_new(struct series_group *, samples->len);
    const struct stored_sample *all = (const void *)samples->data;
    struct grouped_sample *sorted = g_new(struct grouped_sample, samples->len + 1);

    for (guint i = 0; i < samples->len; i++) {
        bool continues = i && all[i - 1].thread.process == all[i].thread.process;

        chosen[i] = continues ? chosen[i - 1] : group_of(groups, &all[i].thread.process->about);
        chosen[i]->cpu_ns += all[i].kind == KIND_CPU ? all[i].amount : 0;
    }
    rank_groups(groups);
    for (guint i = 0; i < samples->len; i++)
        sorted[i] = (struct grouped_sample){&all[i], chosen[i]->labels, chosen[i]->rank};
    qsort(sorted, samples->len, sizeof(*sorted), compare_samples);
    return sorted;
}
