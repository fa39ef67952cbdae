/* Takes generated endings off a pod's name. */
#include "process/workload.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* What apimachinery's rand.String() draws from, and what SafeEncodeString() makes of digits. */
#define RANDOM_CHARS "bcdfghjklmnpqrstvwxz2456789"
#define HASH_CHARS "456789bcdf"

enum {
    RANDOM_LENGTH = 5,
    MAX_GENERATED_LENGTH = 63, /* the stem is cut to fit */
    MIN_HASH_LENGTH = 6,       /* a 32-bit number is shorter once in 43,000 times */
    MAX_HASH_LENGTH = 10,
    SCHEDULE_LENGTH = 8, /* minutes since 1970 */
    MAX_ORDINAL_LENGTH = 4,
};

/* Takes off a last word of that many of these characters, and its dash. */
static bool cut_word(char *name, const char *characters, size_t shortest, size_t longest)
{
    char *dash = strrchr(name, '-');
    size_t length = dash ? strlen(dash + 1) : 0;

    if (!dash || dash == name || length < shortest || length > longest ||
        strspn(dash + 1, characters) != length)
        return false;
    *dash = '\0';
    return true;
}

char *workload_of_pod(const char *pod)
{
    char *name = g_strdup(pod);
    size_t length = strlen(name);

    if (cut_word(name, RANDOM_CHARS, RANDOM_LENGTH, RANDOM_LENGTH)) {
        /* A Deployment or a CronJob; with neither word, a DaemonSet or a Job. */
        if (!cut_word(name, HASH_CHARS, MIN_HASH_LENGTH, MAX_HASH_LENGTH))
            cut_word(name, G_CSET_DIGITS, SCHEDULE_LENGTH, SCHEDULE_LENGTH);
    } else if (length == MAX_GENERATED_LENGTH &&
               strspn(name + length - RANDOM_LENGTH, RANDOM_CHARS) == RANDOM_LENGTH) {
        name[length - RANDOM_LENGTH] = '\0';
        if (!cut_word(name, HASH_CHARS, 0, MAX_HASH_LENGTH))
            cut_word(name, G_CSET_DIGITS, 0, SCHEDULE_LENGTH);
    } else {
        cut_word(name, G_CSET_DIGITS, 1, MAX_ORDINAL_LENGTH); /* a StatefulSet */
    }
    return name;
}

char *workload_of_static_pod(const char *pod, const char *host)
{
    g_autofree char *node = g_ascii_strdown(host, (gssize)strcspn(host, ".\n"));
    g_autofree char *ending = g_strconcat("-", node, NULL);
    const char *found = *node ? g_strrstr(pod, ending) : NULL;
    const char *rest = found ? found + strlen(ending) : NULL;

    /* Either name may have a domain that the other lacks. */
    return found && found > pod && (!*rest || *rest == '.') ? g_strndup(pod, found - pod)
                                                            : g_strdup(pod);
}
