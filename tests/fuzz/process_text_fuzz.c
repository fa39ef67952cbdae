/* Any text, taken as /proc/PID/stat and as a cgroup's path. */
#include <assert.h>
#include <glib.h>

#include "process/labels.h"
#include "process/procfs.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    g_autofree char *text = g_strndup((const char *)data, size_bytes);
    struct procfs_stat stat;
    struct labels labels;

    procfs_parse_stat(text, &stat);
    labels_parse(text, &labels);
    assert(g_utf8_validate(labels.unit, -1, NULL));
    labels_clear(&labels);
    return 0;
}
