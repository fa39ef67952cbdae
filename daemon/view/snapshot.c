/* The selection as a store of its own. SQLite needs a file, so it is made in a temporary one. */
#include <glib/gstdio.h>

#include "base/cleanup.h"
#include "view/answer.h"

#define MAX_SNAPSHOT_BYTES (UINT64_C(128) << 20)

static int copy_file(const char *path, FILE *out, struct error *error)
{
    g_autoptr(FILE) in = fopen(path, "rbe");
    char buffer[BUFSIZ];
    size_t size = 0;
    while (in && (size = fread(buffer, 1, sizeof buffer, in)) > 0)
        fwrite(buffer, 1, size, out);
    if (!in || ferror(in))
        return error_set(error, -EIO, "cannot read the snapshot back: %s", g_strerror(errno));
    return 0;
}

int snapshot_write(struct answer *answer, FILE *out, struct error *error)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *directory = g_dir_make_tmp("pilotlight-XXXXXX", &failure);
    if (!directory)
        return error_set(error, -EIO, "a snapshot needs a temporary directory: %s; set TMPDIR",
                         failure->message);

    g_autofree char *path = g_build_filename(directory, "snapshot.db", NULL);
    int result =
        store_write_snapshot(answer->reader, answer->selection, path, MAX_SNAPSHOT_BYTES, error);
    if (result == 0)
        result = copy_file(path, out, error);
    g_unlink(path);
    g_rmdir(directory);
    return result;
}
