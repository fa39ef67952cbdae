/* Limits a symbol worker's resources and system calls. A call that is not allowed fails with EPERM
 * and does not kill, because libdw tries to open the files that DWARF names, and copes when it
 * cannot. */
#include "symbols/worker/sandbox.h"

#include <fcntl.h>
#include <glib.h>
#include <malloc.h>
#include <seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "symbols/protocol.h"

enum {
    MAX_HEAP_BYTES = 256 * 1024 * 1024,
    MAX_FDS = 32,
    OWN_MAPPING_BYTES = 256 * 1024
};

static const struct {
    int resource;
    rlim_t limit;
} limits[] = {
    {RLIMIT_DATA, MAX_HEAP_BYTES}, /* read-only mappings of files do not count */
    {RLIMIT_FSIZE, PROTOCOL_MAX_REPLY_BYTES},
    {RLIMIT_NOFILE, MAX_FDS},
    {RLIMIT_CORE, 0},
};

static const struct allowed_call {
    int number;
    unsigned condition_count;
    struct scmp_arg_cmp condition;
} allowed_calls[] = {
    {SCMP_SYS(brk)},
    {SCMP_SYS(clock_gettime)},
    {SCMP_SYS(close)},
    {SCMP_SYS(exit_group)},
    {SCMP_SYS(fcntl), 1, {1, SCMP_CMP_EQ, F_ADD_SEALS}},
    {SCMP_SYS(fcntl), 1, {1, SCMP_CMP_EQ, F_GETFD}},
    {SCMP_SYS(fcntl), 1, {1, SCMP_CMP_EQ, F_GETFL}},
    {SCMP_SYS(fstat)},
    {SCMP_SYS(futex)},
    {SCMP_SYS(lseek)},
    {SCMP_SYS(madvise)},
    {SCMP_SYS(memfd_create)},
    {SCMP_SYS(mmap), 1, {2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}},
    {SCMP_SYS(mremap)},
    {SCMP_SYS(munmap)},
    {SCMP_SYS(newfstatat), 1, {3, SCMP_CMP_EQ, AT_EMPTY_PATH}},
    {SCMP_SYS(poll)},
    {SCMP_SYS(ppoll)},
    {SCMP_SYS(pread64)},
    {SCMP_SYS(read)},
    {SCMP_SYS(recvmsg)},
    {SCMP_SYS(restart_syscall)},
    {SCMP_SYS(rt_sigreturn)},
    {SCMP_SYS(sendmsg)},
    {SCMP_SYS(write)},
};

static int install_filter(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int result = filter ? 0 : -ENOMEM;

    for (size_t i = 0; result == 0 && i < G_N_ELEMENTS(allowed_calls); i++)
        result =
            seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, allowed_calls[i].number,
                                   allowed_calls[i].condition_count, &allowed_calls[i].condition);
    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    return result;
}

int sandbox_enter(struct error *error)
{
    /* Large tables get mappings of their own, which go back to the kernel when freed. */
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

        getrlimit(limits[i].resource, &limit);
        limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, limits[i].limit);
        if (setrlimit(limits[i].resource, &limit) < 0)
            return error_set(error, -errno, "cannot limit the file reader: %m; allow setrlimit");
    }

    const int result = install_filter();

    if (result < 0)
        return error_set(error, result, "cannot confine the file reader: %s; it needs seccomp",
                         strerror(-result));
    return 0;
}
