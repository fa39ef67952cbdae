/* Parsers for the files under /proc/PID. Names and paths in them are the process's own text. */
#include "process/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    PATH_CHARS = 96
};

static const char *path_of(char path[PATH_CHARS], pid_t tid, const char *name)
{
    g_snprintf(path, PATH_CHARS, "/proc/%d/%s", tid, name);
    return path;
}

int procfs_open(pid_t tid, const char *name, int flags)
{
    char path[PATH_CHARS];
    int fd = open(path_of(path, tid, name), flags | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

char *procfs_read(pid_t tid, const char *name)
{
    char path[PATH_CHARS];
    char *text = NULL;

    return g_file_get_contents(path_of(path, tid, name), &text, NULL, NULL) ? text : NULL;
}

static bool has_program(pid_t tid)
{
    char path[PATH_CHARS];
    char first;

    return readlink(path_of(path, tid, "exe"), &first, 1) > 0;
}

pid_t procfs_live_thread(pid_t pid)
{
    char path[PATH_CHARS];

    if (has_program(pid))
        return pid;

    g_autoptr(GDir) tasks = g_dir_open(path_of(path, pid, "task"), 0, NULL);

    for (const char *name; tasks && (name = g_dir_read_name(tasks));) {
        pid_t tid = (pid_t)strtol(name, NULL, 10);

        if (has_program(tid))
            return tid;
    }
    return pid;
}

bool procfs_parse_stat(const char *text, struct procfs_stat *out)
{
    /* Fields after the name, which may itself hold spaces and brackets. */
    enum {
        STATE = 0,
        PARENT = 1,
        THREADS = 17,
        START = 19
    };
    const char *open = strchr(text, '(');
    const char *close = strrchr(text, ')');

    if (!open || !close || close < open || close[1] != ' ')
        return false;

    g_auto(GStrv) fields = g_strsplit(close + 2, " ", START + 2);

    if (g_strv_length(fields) <= START)
        return false;
    g_strlcpy(out->name, open + 1, MIN(sizeof(out->name), (size_t)(close - open)));
    out->state = fields[STATE][0];
    out->parent_pid = (pid_t)strtol(fields[PARENT], NULL, 10);
    out->thread_count = (uint32_t)strtoul(fields[THREADS], NULL, 10);
    out->start_ns = strtoull(fields[START], NULL, 10) * (1000000000 / sysconf(_SC_CLK_TCK));
    return true;
}

bool procfs_stat(pid_t pid, struct procfs_stat *out)
{
    g_autofree char *text = procfs_read(pid, "stat");

    return text && procfs_parse_stat(text, out);
}

/* Reads the number at `index` on the line that starts with `key`, or its last if it has fewer. */
static bool status_number(const char *text, const char *key, unsigned index, uint32_t *out)
{
    char *next = strstr(text, key);

    if (!next)
        return false;
    next += strlen(key);
    for (unsigned i = 0; i <= index && *next == '\t'; i++)
        *out = (uint32_t)strtoul(next, &next, 10);
    return true;
}

bool procfs_status(pid_t tid, struct procfs_status *out)
{
    g_autofree char *text = procfs_read(tid, "status");
    uint32_t namespace_pid = (uint32_t)tid;

    if (!text)
        return false;
    status_number(text, "\nNSpid:", G_MAXUINT, &namespace_pid);
    out->namespace_pid = (pid_t)namespace_pid;
    return status_number(text, "\nUid:", 1, &out->uid) &&
           status_number(text, "\nGid:", 1, &out->gid);
}

/* A line is "start-end rwxp offset major:minor inode   path". */
static bool parse_code_mapping(char *line, struct procfs_mapping *out)
{
    char *next = line;

    out->start = strtoull(next, &next, 16);
    if (*next != '-')
        return false;
    out->end = strtoull(next + 1, &next, 16);
    if (strnlen(next, 6) < 6 || next[3] != 'x')
        return false;
    out->file_offset = strtoull(next + 5, &next, 16);

    unsigned long major = strtoul(next, &next, 16);

    if (*next != ':')
        return false;

    unsigned long minor = strtoul(next + 1, &next, 16);

    out->device = makedev(major, minor);
    out->inode = strtoull(next, &next, 10);
    next[strcspn(next, "\n")] = 0;
    out->path = next + strspn(next, " ");
    return true;
}

int procfs_code_mappings(pid_t pid, procfs_mapping_fn *visit, void *data)
{
    char path[PATH_CHARS];
    FILE *maps = fopen(path_of(path, procfs_live_thread(pid), "maps"), "re");
    char *line = NULL;
    size_t capacity = 0;

    if (!maps)
        return -errno;
    while (getline(&line, &capacity, maps) > 0) {
        struct procfs_mapping mapping;

        if (parse_code_mapping(line, &mapping))
            visit(&mapping, data);
    }
    free(line);
    return fclose(maps) == 0 ? 0 : -errno;
}
