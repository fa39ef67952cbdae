/* Decides whether profiling could freeze this host.
 *
 * In Linux 5.19 to 6.3, bpf_probe_read_user() into a large map takes `vmap_area_lock`. If a clock
 * tick lands while its CPU holds that lock, every CPU ends up waiting for it. The fix is in 6.1.36,
 * 6.3.10 and 6.4. Vendors backport both the fault and the fix, so the kernel's code decides where
 * it can be read, and the patch level elsewhere. */
#pragma once

#include "base/error.h"
#include "collect/kernel/usercopy.h"

/* What a kernel says of itself. None is NULL. */
struct kernel_identity {
    const char *release;   /* uname -r */
    const char *version;   /* uname -v */
    const char *signature; /* Ubuntu's /proc/version_signature, or "" */
};

/* Returns 0 and why the kernel is safe, or -EDEADLK and which kernel to move to. */
int deadlock_judge(const struct kernel_identity *kernel, enum usercopy_check check,
                   struct error *verdict);

/* The same for the running kernel. */
int deadlock_judge_host(struct error *verdict);
