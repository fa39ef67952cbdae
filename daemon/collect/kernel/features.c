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

/* A tracepoint's type is a pointer to a function, whose first parameter is not the program's. */
static bool switch_gives_state(const struct btf *btf)
{
    int id = btf__find_by_name_kind(btf, "btf_trace_sched_switch", BTF_KIND_TYPEDEF);
    const struct btf_type *pointer =
        id > 0 ? btf__type_by_id(btf, btf__resolve_type(btf, id)) : NULL;

    return pointer && btf_vlen(btf__type_by_id(btf, pointer->type)) > 4;
}

/* The newest things that the programs use, each with the Linux that brought it. All else that they
 * use is older, or has a CO-RE fallback. */
static char *list_missing_helpers(void)
{
    static const struct {
        const char *name;
        enum bpf_func_id helper;
    } helpers[] = {
        {"bpf_loop", BPF_FUNC_loop},                                     /* 5.17 */
        {"dynptrs", BPF_FUNC_ringbuf_reserve_dynptr},                    /* 5.19 */
        {"bpf_map_lookup_percpu_elem", BPF_FUNC_map_lookup_percpu_elem}, /* 5.19 */
        {"bpf_task_pt_regs", BPF_FUNC_task_pt_regs},                     /* 5.15 */
        {"bpf_get_attach_cookie", BPF_FUNC_get_attach_cookie},           /* 5.15 */
        {"task storage", BPF_FUNC_task_storage_get},                     /* 5.13 */
    };
    g_autoptr(GPtrArray) missing = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    struct btf *btf = btf__load_vmlinux_btf();

    for (size_t i = 0; i < G_N_ELEMENTS(helpers); i++)
        if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, helpers[i].helper, NULL) <= 0)
            g_ptr_array_add(missing, (char *)helpers[i].name);
    /* Both came with 5.18. libbpf cannot probe the helpers of iterators. */
    if (btf && btf__find_by_name_kind(btf, "bpf_copy_from_user_task", BTF_KIND_FUNC) < 0)
        g_ptr_array_add(missing, "bpf_copy_from_user_task");
    if (btf && !switch_gives_state(btf))
        g_ptr_array_add(missing, "sched_switch's prev_state");
    btf__free(btf);
    return g_strjoinv(", ", (char **)missing->pdata);
}

static bool has_helpers(void)
{
    g_autofree char *missing = list_missing_helpers();

    return !*missing;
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
    {"bpf helpers", true, has_helpers, "this kernel's BPF lacks ",
     "boot Linux 6.1.36 or later, or a vendor's kernel that has these backported",
     list_missing_helpers},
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

int feature_check(const struct feature *feature, struct error *error)
{
    if (feature->present())
        return 0;

    g_autofree char *detail = feature->detail ? feature->detail() : NULL;

    return error_set(error, -ENOTSUP, "%s%s; %s", feature->problem, detail ?: "", feature->remedy);
}

int features_check(struct error *error)
{
    for (size_t i = 0; i < feature_count; i++)
        if (features[i].required && feature_check(&features[i], error) < 0)
            return -ENOTSUP;
    return 0;
}
