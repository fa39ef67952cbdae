/* The VFS of faulty_vfs.h: the default one, with three methods of each file replaced. */
#include "faulty_vfs.h"

#include <signal.h>
#include <sqlite3.h>
#include <stddef.h>

/* Kept behind the default VFS's own file structure. */
struct wrapping {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *real;
};

static struct fault plan;

static struct wrapping *wrapping_of(sqlite3_file *file)
{
    return (void *)((char *)file + sqlite3_vfs_find(NULL)->szOsFile);
}

static bool strikes(void)
{
    if (plan.countdown != 0) {
        plan.countdown -= plan.countdown > 0;
        return false;
    }
    plan.countdown -= !plan.lasting;
    plan.hits++;
    return true;
}

static int strike(void)
{
    if (!plan.code)
        raise(SIGKILL);
    return plan.code;
}

static int write_file(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    bool fails = strikes();
    int code = wrapping_of(file)->real->xWrite(file, data, fails ? size / 2 : size, offset);

    return fails ? strike() : code;
}

static int sync_file(sqlite3_file *file, int flags)
{
    return strikes() ? strike() : wrapping_of(file)->real->xSync(file, flags);
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 size)
{
    return strikes() ? strike() : wrapping_of(file)->real->xTruncate(file, size);
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                     int *flags_out)
{
    sqlite3_vfs *real = sqlite3_vfs_find(NULL);
    int code = real->xOpen(real, name, file, flags, flags_out);
    struct wrapping *wrapping = wrapping_of(file);

    if (code != SQLITE_OK)
        return code;
    *wrapping = (struct wrapping){*file->pMethods, file->pMethods};
    wrapping->methods.xWrite = write_file;
    wrapping->methods.xSync = sync_file;
    wrapping->methods.xTruncate = truncate_file;
    file->pMethods = &wrapping->methods;
    return SQLITE_OK;
}

struct fault *faulty_vfs_install(void)
{
    static sqlite3_vfs vfs;

    if (!vfs.zName) {
        vfs = *sqlite3_vfs_find(NULL);
        vfs.zName = FAULTY_VFS;
        vfs.szOsFile += sizeof(struct wrapping);
        vfs.xOpen = open_file;
        sqlite3_vfs_register(&vfs, 0);
    }
    plan = (struct fault){.countdown = -1};
    return &plan;
}
