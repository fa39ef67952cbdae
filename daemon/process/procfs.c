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

pid_t procfs_find_thread(pid_t pid, pid_t namespace_tid)
{
    g_autofree char *tasks = g_strdup_printf("/proc/%d/task", pid);
    g_autofree char *same = g_strdup_printf("%s/%d", tasks, namespace_tid);
    struct procfs_status status;

    if (!procfs_status(pid, &status))
        return 0;
    if (status.namespace_pid == pid)
        return g_file_test(same, G_FILE_TEST_EXISTS) ? namespace_tid : 0;

    g_autoptr(GDir) threads = g_dir_open(tasks, 0, NULL);

    for (const char *name; threads && (name = g_dir_read_name(threads));) {
        pid_t tid = (pid_t)strtol(name, NULL, 10);

        if (procfs_status(tid, &status) && status.namespace_pid == namespace_tid)
            return tid;
    }
    return 0;
}

/* A line is "start-end rwxp offset major:minor inode   path". */
static bool parse_mapping(char *line, struct procfs_mapping *out, bool *is_code)
{
    char *next = line;

    out->start = strtoull(next, &next, 16);
    if (*next != '-')
        return false;
    out->end = strtoull(next + 1, &next, 16);
    if (strnlen(next, 6) < 6)
        return false;
    *is_code = next[3] == 'x';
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

bool procfs_is_anonymous(const struct procfs_mapping *mapping)
{
    return mapping->inode ? g_str_has_prefix(mapping->path, "/anon_hugepage") ||
                                strstr(mapping->path, "/libhugetlbfs.tmp.")
                          : mapping->path[0] != '[' || g_str_has_prefix(mapping->path, "[anon");
}

struct maps_line {
    char *text;
    size_t capacity;
    struct procfs_mapping mapping;
    bool is_code;
};

/* Anonymous code between two parts of one file is that file's, moved to huge pages. */
static struct procfs_mapping undo_move(const struct maps_line *before, struct procfs_mapping code,
                                       const struct maps_line *after)
{
    enum {
        MAX_SEGMENT_GAP_BYTES = 8 << 20
    };
    const uint64_t page_bytes = (uint64_t)getpagesize();
    const uint64_t base_before = before->mapping.start - before->mapping.file_offset;
    const uint64_t base_after = after->mapping.start - after->mapping.file_offset;
    struct procfs_mapping moved = before->mapping;

    if (!moved.inode || moved.inode != after->mapping.inode || moved.end != code.start ||
        moved.device != after->mapping.device || moved.file_offset > after->mapping.file_offset ||
        base_after - base_before > MAX_SEGMENT_GAP_BYTES || !procfs_is_anonymous(&code))
        return code;
    moved.start = code.start;
    moved.end = code.end;
    if (before->is_code || base_before == base_after)
        moved.file_offset = code.start - base_before;
    else if (after->is_code)
        moved.file_offset = code.start - base_after;
    else if (base_after - base_before == 2 * page_bytes) /* lld skips a page for each segment */
        moved.file_offset = code.start - base_before - page_bytes;
    else
        return code;
    return moved;
}

/* Leaves an empty mapping at the end. */
static bool read_maps_line(FILE *maps, struct maps_line *line)
{
    while (getline(&line->text, &line->capacity, maps) > 0) {
        if (parse_mapping(line->text, &line->mapping, &line->is_code))
            return true;
    }
    line->mapping = (struct procfs_mapping){0};
    return false;
}

int procfs_code_mappings(pid_t pid, procfs_mapping_fn *visit, void *data)
{
    char path[PATH_CHARS];
    FILE *maps = fopen(path_of(path, procfs_live_thread(pid), "maps"), "re");
    struct maps_line lines[3] = {0};

    if (!maps)
        return -errno;
    for (size_t i = 0, more = read_maps_line(maps, &lines[1]); more; i++) {
        const struct maps_line *line = &lines[(i + 1) % 3];

        more = read_maps_line(maps, &lines[(i + 2) % 3]);
        if (line->is_code) {
            struct procfs_mapping code =
                undo_move(&lines[i % 3], line->mapping, &lines[(i + 2) % 3]);

            visit(&code, data);
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        free(lines[i].text);
    return fclose(maps) == 0 ? 0 : -errno;
}
