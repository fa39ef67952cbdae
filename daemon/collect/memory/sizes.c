/* Reads /proc/PID/status, and the memory controller of cgroup v2 or v1. */
#include "collect/memory/sizes.h"

#include <glib.h>
#include <signal.h>

#include "process/procfs.h"

/* Version 1 says "no limit" with a number. */
#define NO_LIMIT_BYTES (UINT64_C(1) << 62)

static const struct controller {
    const char *marks[3]; /* one of these begins its path in /proc/PID/cgroup */
    const char *root;
    const char *limit;
    const char *anonymous; /* in memory.stat */
    const char *shared;
} controllers[] = {
    {{":memory:/", ",memory:/"},
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "\ntotal_rss ",
     "\ntotal_shmem "},
    {{"0::/"}, "/sys/fs/cgroup", "memory.max", "\nanon ", "\nshmem "},
};

static uint64_t number_after(const char *text, const char *label, unsigned base)
{
    const char *line = strstr(text, label);

    return line ? g_ascii_strtoull(line + strlen(label), NULL, base) : 0;
}

bool sizes_read_resident(pid_t pid, struct store_memory *memory)
{
    static const char *const labels[] = {
        [MEMORY_ANONYMOUS] = "\nRssAnon:",
        [MEMORY_FILE] = "\nRssFile:",
        [MEMORY_SHARED] = "\nRssShmem:",
        [MEMORY_SWAP] = "\nVmSwap:",
    };
    g_autofree char *status = procfs_read(pid, "status");

    if (status && !strstr(status, labels[MEMORY_ANONYMOUS])) {
        g_free(status);
        status = procfs_read(procfs_live_thread(pid), "status");
    }
    if (!status || !strstr(status, labels[MEMORY_ANONYMOUS]) ||
        number_after(status, "\nShdPnd:", 16) & 1U << (SIGKILL - 1))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++)
        memory->bytes[i] = 1024 * number_after(status, labels[i], 10);
    return true;
}

/* With a newline before it, so that the first line is like the others. Never NULL. */
static char *read_file(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autofree char *text = NULL;

    return g_strconcat("\n", g_file_get_contents(path, &text, NULL, NULL) ? text : "", NULL);
}

static char *find_directory(const char *cgroups, const struct controller *controller)
{
    for (const char *const *mark = controller->marks; *mark; mark++) {
        const char *path = strstr(cgroups, *mark);

        if (!path)
            continue;
        path += strlen(*mark);
        /* One outside our cgroup namespace cannot be reached. */
        return g_str_has_prefix(path, "..")
                   ? NULL
                   : g_strdup_printf("%s/%.*s", controller->root, (int)strcspn(path, "\n"), path);
    }
    return NULL;
}

static void read_lowest_limit(char *directory, const struct controller *controller,
                              struct store_memory *memory)
{
    g_autofree char *limited = NULL;
    uint64_t lowest_bytes = NO_LIMIT_BYTES;

    for (; strlen(directory) >= strlen(controller->root); *strrchr(directory, '/') = '\0') {
        g_autofree char *text = read_file(directory, controller->limit);
        uint64_t bytes = number_after(text, "\n", 10);

        if (bytes && bytes < lowest_bytes) {
            lowest_bytes = bytes;
            g_free(limited);
            limited = g_strdup(directory);
        }
    }

    g_autofree char *stat = limited ? read_file(limited, "memory.stat") : g_strdup("");
    uint64_t all_bytes =
        number_after(stat, controller->anonymous, 10) + number_after(stat, controller->shared, 10);
    uint64_t own_bytes = memory->bytes[MEMORY_ANONYMOUS] + memory->bytes[MEMORY_SHARED];

    memory->bytes[MEMORY_LIMIT] = limited ? lowest_bytes : 0;
    memory->bytes[MEMORY_OTHERS] = all_bytes - MIN(own_bytes, all_bytes);
}

void sizes_read_limit(pid_t pid, struct store_memory *memory)
{
    g_autofree char *cgroups = procfs_read(pid, "cgroup");

    for (size_t i = 0; cgroups && i < G_N_ELEMENTS(controllers); i++) {
        g_autofree char *directory = find_directory(cgroups, &controllers[i]);

        if (directory) {
            read_lowest_limit(directory, &controllers[i], memory);
            return;
        }
    }
}
