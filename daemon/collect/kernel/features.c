/* Each probe asks the kernel for the thing itself, and no version number is compared. */
#include "collect/kernel/features.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <sched.h>
#include <sys/capability.h>

#include "base/cleanup.h"
#include "collect/kernel/clocks.h"
#include "collect/kernel/programs.h"
#include "collect/kernel/scope.h"

static bool has_capability(cap_value_t capability)
{
    cap_t held = cap_get_proc();
    cap_flag_value_t value = CAP_CLEAR;

    cap_get_flag(held, capability, CAP_EFFECTIVE, &value);
    cap_free(held);
    return value == CAP_SET;
}

static bool has_privilege(void)
{
    return has_capability(CAP_SYS_ADMIN) ||
           (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));
}

static bool has_bpf(void)
{
    programs_quieten_libbpf();
    return libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_PERF_EVENT, NULL) > 0;
}

static bool has_btf(void)
{
    return access("/sys/kernel/btf/vmlinux", R_OK) == 0;
}

/* Linux 6.1 brought the last thing that the programs read: each cgroup's array of ancestors. */
static bool has_cgroup_ancestors(void)
{
    struct btf *btf = btf__load_vmlinux_btf();
    bool found = btf && btf__find_str(btf, "ancestors") > 0;

    btf__free(btf);
    return found;
}

static bool has_helpers(void)
{
    static const enum bpf_func_id helpers[] = {
        BPF_FUNC_loop,
        BPF_FUNC_task_storage_get,
        BPF_FUNC_task_pt_regs,
        BPF_FUNC_ringbuf_reserve_dynptr,
        BPF_FUNC_map_lookup_percpu_elem,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(helpers); i++)
        if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, helpers[i], NULL) <= 0)
            return false;
    return has_cgroup_ancestors();
}

/* Lockdown hides the helper, rather than failing it. */
static bool can_read_kernel(void)
{
    return libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_probe_read_kernel, NULL) > 0;
}

static bool has_cpu_clock(void)
{
    AUTO_FD fd = clocks_open_event(sched_getcpu(), 1000000000);

    return fd >= 0;
}

static bool has_resume_hook(void)
{
    g_autofree char *function = NULL;

    return programs_find_resume_hook(&function) != RESUME_HOOK_NONE;
}

static bool has_kernel_addresses(void)
{
    g_autoptr(FILE) symbols = fopen("/proc/kallsyms", "re");
    char line[1024];

    while (symbols && fgets(line, sizeof(line), symbols))
        if (strstr(line, " T "))
            return g_ascii_strtoull(line, NULL, 16) != 0;
    return false;
}

static bool can_read_processes(void)
{
    return has_capability(CAP_SYS_PTRACE) &&
           (has_capability(CAP_CHECKPOINT_RESTORE) || has_capability(CAP_SYS_ADMIN));
}

static bool has_cgroup_v2(void)
{
    return scope_cgroup_root() != NULL;
}

const struct feature features[] = {
    {"privilege", true, has_privilege, "loading BPF programs needs CAP_BPF and CAP_PERFMON",
     "run it as root, with sudo; a container must also be started with --privileged"},
    {"bpf", true, has_bpf, "the kernel refuses to load BPF programs",
     "in a container, run it with --privileged; else use a kernel built with CONFIG_BPF_SYSCALL "
     "and CONFIG_BPF_EVENTS"},
    {"btf", true, has_btf, "/sys/kernel/btf/vmlinux is missing, so there is no BTF",
     "mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF"},
    {"bpf helpers", true, has_helpers, "this kernel's BPF lacks features that came with Linux 6.1",
     "boot Linux 6.1 or later"},
    {"kernel memory", true, can_read_kernel, "lockdown forbids BPF programs to read the kernel",
     "boot with lockdown=integrity in place of lockdown=confidentiality"},
    {"cpu clock", true, has_cpu_clock, "the kernel refuses to open a cpu-clock perf event",
     "grant CAP_SYS_ADMIN, or run: sysctl kernel.perf_event_paranoid=2"},
    {"off-cpu hook", false, has_resume_hook, "there is no hook from which to take off-CPU stacks",
     "use a kernel built with CONFIG_KPROBE_EVENTS, or Linux 6.16 or later"},
    {"kernel names", false, has_kernel_addresses,
     "/proc/kallsyms hides its addresses, so kernel frames have no names and waits no reasons",
     "grant CAP_SYSLOG, and run: sysctl kernel.kptr_restrict=1"},
    {"process access", false, can_read_processes,
     "other users' binaries cannot be opened, so their frames have no names",
     "run it as root, or grant CAP_SYS_PTRACE and CAP_CHECKPOINT_RESTORE"},
    {"cgroup v2", false, has_cgroup_v2, "cgroup v2 is not mounted, so --unit cannot be used",
     "run: mount -t cgroup2 none /sys/fs/cgroup"},
};

const size_t feature_count = G_N_ELEMENTS(features);

int features_check(struct error *error)
{
    for (size_t i = 0; i < feature_count; i++)
        if (features[i].required && !features[i].present())
            return error_set(error, -ENOTSUP, "%s; %s", features[i].problem, features[i].remedy);
    return 0;
}
