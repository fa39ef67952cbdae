/* Finds the cgroups of the scope: by path, or for a unit by searching systemd's slices. A timer
 * alone would miss a short job, so they are also looked for whenever their parent directory gains
 * an entry. */
#include "collect/kernel/scope.h"

#include <glib.h>
#include <linux/magic.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/log.h"

struct scope_cgroup {
    char *path;
    char *unit; /* NULL, or the unit whose cgroup is expected at `path` */
    enum cgroup_rule rule;
    uint64_t id; /* 0 while there is no such directory */
    sd_event_source *parent_watch;
};

struct scope {
    struct collector_bpf *bpf;
    sd_event *event;
    void (*on_change)(void *data);
    void *data;
    GArray *targets;
};

static bool is_cgroup(const char *path)
{
    struct statfs filesystem;

    return statfs(path, &filesystem) == 0 && filesystem.f_type == CGROUP2_SUPER_MAGIC &&
           g_file_test(path, G_FILE_TEST_IS_DIR);
}

const char *scope_cgroup_root(void)
{
    if (is_cgroup("/sys/fs/cgroup"))
        return "/sys/fs/cgroup";
    return is_cgroup("/sys/fs/cgroup/unified") ? "/sys/fs/cgroup/unified" : NULL;
}

static uint64_t cgroup_id(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static char *nearest_existing(const char *path)
{
    char *nearest = g_strdup(path);

    while (!g_file_test(nearest, G_FILE_TEST_EXISTS)) {
        char *parent = g_path_get_dirname(nearest);

        g_free(nearest);
        nearest = parent;
    }
    return nearest;
}

/* Searches breadth first, through slices and the managers of users' own units. */
static char *find_unit(const char *unit)
{
    g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(g_free);

    g_ptr_array_add(directories, g_strdup(scope_cgroup_root()));
    for (guint i = 0; i < directories->len; i++) {
        const char *parent = directories->pdata[i];
        g_autoptr(GDir) directory = g_dir_open(parent, 0, NULL);
        const char *name;

        while (directory && (name = g_dir_read_name(directory))) {
            if (strcmp(name, unit) == 0)
                return g_build_filename(parent, name, NULL);
            if (g_str_has_suffix(name, ".slice") || g_str_has_prefix(name, "user@"))
                g_ptr_array_add(directories, g_build_filename(parent, name, NULL));
        }
    }
    return NULL;
}

static void target_clear(gpointer data)
{
    struct scope_cgroup *target = data;

    sd_event_source_disable_unref(target->parent_watch);
    g_free(target->path);
    g_free(target->unit);
}

static int on_parent_changed(sd_event_source *source, const struct inotify_event *event, void *data)
{
    struct scope *scope = data;

    scope->on_change(scope->data);
    return 0;
}

static void watch_parent(struct scope *scope, struct scope_cgroup *target)
{
    g_autofree char *parent = g_path_get_dirname(target->path);
    g_autofree char *nearest = nearest_existing(parent);
    sd_event_source *old = g_steal_pointer(&target->parent_watch);

    /* If it fails, the timer still notices. */
    sd_event_add_inotify(scope->event, &target->parent_watch, nearest, IN_CREATE | IN_ONLYDIR,
                         on_parent_changed, scope);
    sd_event_source_disable_unref(old);
}

/* Two targets can be one cgroup, so its rules are gathered from all of them. */
static void write_rules(const struct scope *scope, uint64_t id)
{
    const struct bpf_map *map = scope->bpf->maps.scope_cgroups;
    uint32_t rules = 0;

    for (guint i = 0; i < scope->targets->len; i++)
        if (g_array_index(scope->targets, struct scope_cgroup, i).id == id)
            rules |= g_array_index(scope->targets, struct scope_cgroup, i).rule;
    if (id && rules)
        bpf_map__update_elem(map, &id, sizeof(id), &rules, sizeof(rules), BPF_ANY);
    else
        bpf_map__delete_elem(map, &id, sizeof(id), 0);
}

static bool refresh_target(struct scope *scope, struct scope_cgroup *target)
{
    uint64_t old_id = target->id;
    char *found = target->unit && !cgroup_id(target->path) ? find_unit(target->unit) : NULL;

    if (found) {
        g_free(target->path);
        target->path = found;
    }
    if (!old_id || found || !target->parent_watch)
        watch_parent(scope, target);
    target->id = cgroup_id(target->path);
    if (target->id == old_id)
        return false;
    write_rules(scope, old_id);
    write_rules(scope, target->id);
    return true;
}

bool scope_refresh(struct scope *scope)
{
    bool changed = false;

    for (guint i = 0; i < scope->targets->len; i++)
        changed |= refresh_target(scope, &g_array_index(scope->targets, struct scope_cgroup, i));
    return changed;
}

static int add_cgroups(struct scope *scope, char *const *paths, enum cgroup_rule rule,
                       struct error *error)
{
    for (; paths && *paths; paths++) {
        struct scope_cgroup target = {.path = g_canonicalize_filename(*paths, NULL), .rule = rule};
        g_autofree char *nearest = nearest_existing(target.path);

        g_array_append_val(scope->targets, target);
        if (!is_cgroup(nearest))
            return error_set(error, -EINVAL, "%s is not a cgroup v2 directory; give one under %s",
                             *paths, scope_cgroup_root() ?: "a cgroup2 mount");
    }
    return 0;
}

static char *full_unit_name(const char *name)
{
    static const char *const types[] = {".service", ".scope", ".slice",
                                        ".socket",  ".mount", ".swap"};

    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (g_str_has_suffix(name, types[i]))
            return g_strdup(name);
    return g_strconcat(name, ".service", NULL);
}

static int add_units(struct scope *scope, char *const *names, struct error *error)
{
    for (; names && *names; names++) {
        struct scope_cgroup target = {.rule = CGROUP_INCLUDE};

        if (!scope_cgroup_root())
            return error_set(error, -ENOENT, "--unit needs cgroup v2 mounted at /sys/fs/cgroup");
        if (!**names || strchr(*names, '/'))
            return error_set(error, -EINVAL,
                             "\"%s\" is not a unit's name; give one such as nginx.service", *names);
        target.unit = full_unit_name(*names);
        target.path = g_build_filename(scope_cgroup_root(), "system.slice", target.unit, NULL);
        g_array_append_val(scope->targets, target);
    }
    return 0;
}

int scope_add_pid(struct scope *scope, pid_t pid, struct error *error)
{
    AUTO_FD process = pidfd_open(pid, 0);
    uint64_t started_ns = 0;
    uint32_t key = pid;
    int result;

    if (process < 0 && (errno == ESRCH || errno == EINVAL || errno == ENOENT))
        return error_set(error, -ESRCH,
                         "there is no process %d; give the ID of a running process, "
                         "and not of one of its threads",
                         pid);
    result = bpf_map__update_elem(scope->bpf->maps.scope_pids, &key, sizeof(key), &started_ns,
                                  sizeof(started_ns), BPF_ANY);
    if (result < 0)
        return error_set(error, result, "at most %u processes can be named; use --cgroup instead",
                         bpf_map__max_entries(scope->bpf->maps.scope_pids));
    return 0;
}

static int fill(struct scope *scope, const struct collector_options *options, struct error *error)
{
    unsigned limit = bpf_map__max_entries(scope->bpf->maps.scope_cgroups);
    int result = add_cgroups(scope, options->cgroups, CGROUP_INCLUDE, error);

    result = result ?: add_cgroups(scope, options->skip_cgroups, CGROUP_SKIP, error);
    result = result ?: add_units(scope, options->units, error);
    for (size_t i = 0; !result && i < options->pid_count; i++)
        result = scope_add_pid(scope, options->pids[i], error);
    if (result < 0)
        return result;
    if (scope->targets->len > limit)
        return error_set(error, -E2BIG, "at most %u cgroups and units can be named; name a parent",
                         limit);
    scope_refresh(scope);
    for (guint i = 0; i < scope->targets->len; i++) {
        const struct scope_cgroup *target = &g_array_index(scope->targets, struct scope_cgroup, i);

        if (!target->id)
            log_warning("%s does not exist yet; waiting for it", target->unit ?: target->path);
    }
    return 0;
}

int scope_new(struct collector_bpf *bpf, const struct collector_options *options, sd_event *event,
              void (*on_change)(void *data), void *data, struct scope **out, struct error *error)
{
    struct scope *scope = g_new(struct scope, 1);
    int result;

    *scope = (struct scope){bpf, event, on_change, data,
                            g_array_new(false, false, sizeof(struct scope_cgroup))};
    g_array_set_clear_func(scope->targets, target_clear);
    result = fill(scope, options, error);
    if (result < 0) {
        scope_free(scope);
        return result;
    }
    *out = scope;
    return 0;
}

void scope_free(struct scope *scope)
{
    g_array_unref(scope->targets);
    g_free(scope);
}
