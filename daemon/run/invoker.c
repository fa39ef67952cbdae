/* Finds the user who ran sudo, and acts with their rights. */
#include "run/invoker.h"

#include "base/units.h"

#include <glib.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

struct invoker invoker_find(void)
{
    const char *uid_text = getenv("SUDO_UID");
    const char *gid_text = getenv("SUDO_GID");
    int64_t uid = 0;
    int64_t gid = 0;

    if (geteuid() == 0 && uid_text && gid_text &&
        units_parse_integer(uid_text, 1, UINT32_MAX - 1, &uid, NULL) == 0 &&
        units_parse_integer(gid_text, 0, UINT32_MAX - 1, &gid, NULL) == 0)
        return (struct invoker){.uid = uid, .gid = gid, .is_other = true};
    return (struct invoker){.uid = geteuid(), .gid = getegid()};
}

static int take_groups(const struct invoker *invoker)
{
    const struct passwd *account = getpwuid(invoker->uid);

    return account ? initgroups(account->pw_name, invoker->gid) : setgroups(1, &invoker->gid);
}

static int cannot_become(const struct invoker *invoker, struct error *error)
{
    return error_set(error, error_from_errno(), "cannot act as user %u, who ran sudo: %m",
                     invoker->uid);
}

int invoker_become(const struct invoker *invoker, struct error *error)
{
    if (!invoker->is_other)
        return 0;
    if (take_groups(invoker) || setresgid(invoker->gid, invoker->gid, invoker->gid) ||
        setresuid(invoker->uid, invoker->uid, invoker->uid))
        return cannot_become(invoker, error);

    const struct passwd *account = getpwuid(invoker->uid);
    if (account) {
        g_setenv("HOME", account->pw_dir, true);
        g_setenv("USER", account->pw_name, true);
        g_setenv("LOGNAME", account->pw_name, true);
    }
    return 0;
}

int invoker_make_directory(const struct invoker *invoker, const char *path, struct error *error)
{
    gid_t own_gid = getegid();
    int result = 0;

    if (invoker->is_other &&
        (take_groups(invoker) || setegid(invoker->gid) || seteuid(invoker->uid)))
        return cannot_become(invoker, error);
    if (g_mkdir_with_parents(path, 0777) || eaccess(path, W_OK | X_OK))
        result = error_set(error, error_from_errno(),
                           "cannot write results in %s%s: %m; name another place with --output-dir",
                           path, invoker->is_other ? " as the user who ran sudo" : "");
    if (invoker->is_other && (seteuid(0) || setegid(own_gid) || setgroups(0, NULL)))
        return error_set(error, error_from_errno(), "cannot become root again: %m");
    return result;
}

int invoker_give_directory(const struct invoker *invoker, const char *path, struct error *error)
{
    g_autoptr(GDir) directory = invoker->is_other ? g_dir_open(path, 0, NULL) : NULL;
    int failed = 0;

    /* The directory goes last: once the user owns it, they could swap its files for others. */
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        failed |= lchown(file, invoker->uid, invoker->gid);
    }
    if (invoker->is_other && (failed || lchown(path, invoker->uid, invoker->gid)))
        return error_set(error, error_from_errno(), "cannot give %s to user %u: %m", path,
                         invoker->uid);
    return 0;
}
