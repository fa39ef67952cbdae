/* Any text, taken as /proc/PID/stat, as a process's title and as a cgroup's path. */
#include <assert.h>
#include <glib.h>

#include "process/cgroup_names.h"
#include "process/procfs.h"
#include "process/role.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    g_autofree char *text = g_strndup((const char *)data, size_bytes);
    struct procfs_stat stat;
    struct cgroup_names names;

    procfs_parse_stat(text, &stat);
    role_of_title(text);
    cgroup_names_parse(text, &names);
    assert(g_utf8_validate(names.unit, -1, NULL));
    cgroup_names_clear(&names);
    return 0;
}
