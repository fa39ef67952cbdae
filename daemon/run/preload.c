/* The binary carries the library, so that `run` needs no file beside it. */
#include "run/preload.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/statvfs.h>

#include "collect/alloc/preload_probes.h"

__asm__(".pushsection .rodata\npreload_start:\n.incbin \"" PRELOAD_FILE "\"\npreload_end:\n"
        ".popsection");
extern const char preload_start[] __attribute__((visibility("hidden")));
extern const char preload_end[] __attribute__((visibility("hidden")));

/* LD_PRELOAD has no way to quote its separators. */
static const char *find_parent(void)
{
    const char *const places[] = {g_get_tmp_dir(), "/var/tmp", "/dev/shm", "/run"};
    struct statvfs mount;

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (places[i][0] == '/' && !strpbrk(places[i], ": ") && statvfs(places[i], &mount) == 0 &&
            !(mount.f_flag & (ST_NOEXEC | ST_RDONLY)))
            return places[i];
    return NULL;
}

int preload_write(char **path, struct error *error)
{
    g_autofree char *directory = g_build_filename(find_parent(), "pilotlight-XXXXXX", NULL);
    g_autoptr(GError) failure = NULL;

    if (!*directory || !g_mkdtemp(directory))
        return error_set(error, -EIO,
                         "cannot write the preload library: set TMPDIR to a place where programs "
                         "may run");
    *path = g_build_filename(directory, PRELOAD_NAME, NULL);
    if (!g_file_set_contents(*path, preload_start,
                             (gssize)((uintptr_t)preload_end - (uintptr_t)preload_start), &failure))
        return error_set(error, -EIO, "%s", failure->message);
    if (g_chmod(*path, 0644) < 0 || g_chmod(directory, 0755) < 0)
        return error_set(error, error_from_errno(), "cannot make %s readable: %m", *path);
    return 0;
}

void preload_remove(char *path)
{
    g_autofree char *directory = path ? g_path_get_dirname(path) : NULL;

    if (!path)
        return;
    g_unlink(path);
    g_rmdir(directory);
    g_free(path);
}

char *preload_setting(const char *path)
{
    const char *others = g_getenv("LD_PRELOAD");

    return g_strconcat("LD_PRELOAD=", path, others && *others ? ":" : NULL, others, NULL);
}
