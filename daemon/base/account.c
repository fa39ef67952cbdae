/* Finding a user, and dropping privileges. */
#include "base/account.h"

#include <grp.h>
#include <pwd.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    NOBODY_ID = 65534 /* the kernel's own default for a user that it cannot name */
};

int account_find(const char *name, struct account *account, struct error *error)
{
    if (geteuid() != 0) {
        *account = (struct account){geteuid(), getegid()};
        return 0;
    }

    const struct passwd *entry = getpwnam(name ? name : "pilotlight");

    if (!entry && !name)
        entry = getpwnam("nobody");
    if (!entry && !name) {
        *account = (struct account){NOBODY_ID, NOBODY_ID};
        return 0;
    }
    if (!entry || entry->pw_uid == 0)
        return error_set(error, -ENOENT,
                         "there is no unprivileged user \"%s\"; make it with `useradd --system`",
                         name ? name : "pilotlight");
    *account = (struct account){entry->pw_uid, entry->pw_gid};
    return 0;
}

int account_become(const struct account *account, struct error *error)
{
    cap_t none = cap_init();
    int failed =
        geteuid() == 0 && (setgroups(0, NULL) || setgid(account->gid) || setuid(account->uid));

    /* Other processes of the same user must not read this one's memory, which holds secrets. */
    failed = failed || cap_set_proc(none) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
             prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);

    int result = failed ? error_set(error, error_from_errno(),
                                    "cannot become user %u: %m; grant CAP_SETUID and CAP_SETGID",
                                    account->uid)
                        : 0;
    cap_free(none);
    return result;
}
