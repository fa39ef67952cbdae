/* Finds a kernel's true patch level, and weighs it with what its code shows. */
#include "collect/kernel/deadlock.h"

#include <glib.h>
#include <linux/version.h>
#include <string.h>

#define SERIES(level) ((level) >> 8)
#define FIRST_FAULTY KERNEL_VERSION(5, 19, 0)

/* Reads "6.1.27…" or "6.1-rc2…" as KERNEL_VERSION() would give it; or returns 0. */
static unsigned parse_level(const char *text)
{
    unsigned numbers[3] = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(numbers) && g_ascii_isdigit(*text); i++) {
        char *end;
        uint64_t number = g_ascii_strtoull(text, &end, 10);

        numbers[i] = MIN(number, 255);
        text = *end == '.' ? end + 1 : "";
    }
    return KERNEL_VERSION(numbers[0], numbers[1], numbers[2]);
}

/* Debian and Ubuntu keep the patch level of `uname -r` at 0, and give the true one elsewhere. */
static unsigned true_level(const struct kernel_identity *kernel)
{
    const char *debian = strstr(kernel->version, " Debian ");
    const char *ubuntu = strrchr(kernel->signature, ' ');
    unsigned level = parse_level(kernel->release);
    unsigned stated = parse_level(debian ? debian + strlen(" Debian ") : ubuntu ? ubuntu + 1 : "");

    return SERIES(stated) == SERIES(level) ? MAX(stated, level) : level;
}

/* The first release with the fix, in the same series if that has one. */
static unsigned first_fixed(unsigned level)
{
    static const unsigned backports[] = {KERNEL_VERSION(6, 1, 36), KERNEL_VERSION(6, 3, 10)};

    for (size_t i = 0; i < G_N_ELEMENTS(backports); i++)
        if (SERIES(backports[i]) == SERIES(level))
            return backports[i];
    return KERNEL_VERSION(6, 4, 0);
}

static char *level_text(unsigned level)
{
    return g_strdup_printf("%u.%u.%u", level >> 16, level >> 8 & 0xff, level & 0xff);
}

int deadlock_judge(const struct kernel_identity *kernel, enum usercopy_check check,
                   struct error *verdict)
{
    unsigned level = true_level(kernel);
    g_autofree char *own = level_text(level);
    g_autofree char *fixed = level_text(first_fixed(level));

    if (level >= first_fixed(level))
        return error_set(verdict, 0, "Linux %s has the fix", own);
    if (check == USERCOPY_FIXED)
        return error_set(verdict, 0, "this build of Linux %s has the fix in its code", own);
    if (check == USERCOPY_ABSENT || (check == USERCOPY_NO_CALL && level < FIRST_FAULTY))
        return error_set(verdict, 0, "this build of Linux %s lacks the faulty code", own);
    /* An older kernel that can run our programs has backports, so its number clears it of nothing.
     */
    return error_set(verdict, -EDEADLK,
                     "Linux %s %s the bpf_probe_read_user deadlock, with which a profiler can "
                     "freeze the whole host%s; boot %s%s or later; --allow-unsafe-kernel"
                     " takes the risk",
                     own, check == USERCOPY_LOCKS || level >= FIRST_FAULTY ? "has" : "may have",
                     check == USERCOPY_UNREADABLE
                         ? " (to look for a vendor's fix, pilotlight needs root, CAP_SYSLOG and "
                           "kernel.kptr_restrict below 2)"
                         : "",
                     level < FIRST_FAULTY ? "your vendor's newest kernel, or Linux " : "Linux ",
                     fixed);
}

static char *read_line(const char *path)
{
    char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(text) : g_strdup("");
}

int deadlock_judge_host(struct error *verdict)
{
    /* Not from uname(), whose answer a personality can change. */
    g_autofree char *release = read_line("/proc/sys/kernel/osrelease");
    g_autofree char *version = read_line("/proc/sys/kernel/version");
    g_autofree char *signature = read_line("/proc/version_signature");
    const struct kernel_identity kernel = {release, version, signature};

    /* Reading the code takes a pass over all symbols, which most kernels can be spared. */
    if (deadlock_judge(&kernel, USERCOPY_UNREADABLE, verdict) == 0)
        return 0;
    return deadlock_judge(&kernel, usercopy_inspect_kernel(), verdict);
}
