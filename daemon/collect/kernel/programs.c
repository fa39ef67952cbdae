/* Loads and attaches the programs. The verifier's own words go to the debug log. */
#include "collect/kernel/programs.h"

#include <glib.h>
#include <math.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "collect/kernel/hazards.h"

__attribute__((format(printf, 2, 0))) static int log_libbpf(enum libbpf_print_level level,
                                                            const char *format, va_list arguments)
{
    if (level == LIBBPF_DEBUG || log_get_level() < LOG_LEVEL_DEBUG)
        return 0;

    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);

    for (char **line = lines; *line; line++)
        log_debug("%s", *line);
    return 0;
}

void programs_quieten_libbpf(void)
{
    libbpf_set_print(log_libbpf);
}

/* The compiler may have renamed it, as in finish_task_switch.isra.0. */
static char *find_switch_function(void)
{
    g_autoptr(FILE) symbols = fopen("/proc/kallsyms", "re");
    char line[1024];

    while (symbols && fgets(line, sizeof(line), symbols)) {
        char *name = strstr(line, " finish_task_switch");

        if (name && !strstr(name, ".cold"))
            return g_strdup(g_strstrip(name));
    }
    return NULL;
}

enum resume_hook programs_find_resume_hook(char **kprobe_function)
{
    if (libbpf_find_vmlinux_btf_id("sched_exit_tp", BPF_TRACE_RAW_TP) > 0)
        return RESUME_HOOK_TRACEPOINT;
    if (access("/sys/bus/event_source/devices/kprobe/type", R_OK) < 0)
        return RESUME_HOOK_NONE;
    *kprobe_function = find_switch_function();
    return *kprobe_function ? RESUME_HOOK_KPROBE : RESUME_HOOK_NONE;
}

static int explain(int code, const char *step, struct error *error)
{
    return error_set(error, code,
                     "the kernel refused to %s the BPF programs (%s); run again with "
                     "PILOTLIGHT_DEBUG=1 to see its reasons, and report them",
                     step, g_strerror(-code));
}

static bool has_scope(const struct collector_options *options)
{
    return options->scope_only || options->pid_count > 0 ||
           (options->cgroups && options->cgroups[0]) || (options->units && options->units[0]);
}

int programs_open(struct programs *programs, const struct collector_options *options,
                  struct error *error)
{
    struct collector_bpf *bpf;
    struct stat namespace;

    programs_quieten_libbpf();
    if (hazards_guard(options->allow_unsafe_kernel, error) < 0)
        return -ENOTSUP;
    if (stat("/proc/self/ns/pid", &namespace) < 0)
        return error_set(error, error_from_errno(),
                         "cannot read /proc/self/ns/pid; mount /proc for this PID namespace");
    programs->bpf = bpf = collector_bpf__open();
    if (!bpf)
        return explain(error_from_errno(), "open", error);
    if (!(options->disabled & PART_OFFCPU)) {
        programs->resume_hook = programs_find_resume_hook(&programs->kprobe_function);
        if (programs->resume_hook == RESUME_HOOK_NONE)
            log_warning("off-CPU stacks are off: they need kprobes, or Linux 6.16 or later");
    }
    bpf->rodata->pid_namespace = namespace.st_ino;
    bpf->rodata->walk_disabled_runtimes = options->disabled >> PART_RUNTIMES_SHIFT;
    bpf->rodata->whole_host = !has_scope(options);
    bpf->rodata->sample_waits = programs->resume_hook != RESUME_HOOK_NONE;
    bpf->rodata->sample_wakers = bpf->rodata->sample_waits && !(options->disabled & PART_WAKERS);
    bpf->bss->settings.bucket_ns = options->bucket_ns;
    bpf_program__set_autoload(bpf->progs.on_resume,
                              programs->resume_hook == RESUME_HOOK_TRACEPOINT);
    bpf_program__set_autoload(bpf->progs.on_resume_kprobe,
                              programs->resume_hook == RESUME_HOOK_KPROBE);
    bpf->rodata->page_bytes = sysconf(_SC_PAGESIZE);
    bpf_program__set_autoload(bpf->progs.on_resident_change, !(options->disabled & PART_FAULTS));
    bpf_program__set_autoload(bpf->progs.on_fault_event, !(options->disabled & PART_FAULTS));
    bpf_program__set_autoload(bpf->progs.on_alloc_return, !(options->disabled & PART_ALLOC));
    bpf_program__set_autoload(bpf->progs.on_alloc_usdt, !(options->disabled & PART_ALLOC));
    bpf_program__set_autoload(bpf->progs.on_alloc_call, !(options->disabled & PART_ALLOC));
    bpf_program__set_autoload(bpf->progs.take_blocked_stacks, bpf->rodata->sample_waits);
    return 0;
}

int programs_load(struct programs *programs, struct error *error)
{
    int result = collector_bpf__load(programs->bpf);

    return result < 0 ? explain(result, "load", error) : 0;
}

void programs_close(struct programs *programs)
{
    collector_bpf__destroy(programs->bpf);
    g_free(programs->kprobe_function);
    *programs = (struct programs){0};
}

int programs_attach(struct programs *programs, struct error *error)
{
    struct collector_bpf *bpf = programs->bpf;
    /* Hooks are attached one by one. So that no wait begins whose end would be missed, the hook
     * that begins one comes after those that end one. The hook for new threads comes last. */
    const struct {
        struct bpf_program *program;
        struct bpf_link **link;
    } hooks[] = {
        {bpf->progs.on_resume, &bpf->links.on_resume},
        {bpf->progs.on_resume_kprobe, &bpf->links.on_resume_kprobe},
        {bpf->progs.on_waking, &bpf->links.on_waking},
        {bpf->progs.on_switch, &bpf->links.on_switch},
        {bpf->progs.on_resident_change, &bpf->links.on_resident_change},
        {bpf->progs.on_exec, &bpf->links.on_exec},
        {bpf->progs.on_cgroup_move, &bpf->links.on_cgroup_move},
        {bpf->progs.on_new_task, &bpf->links.on_new_task},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(hooks); i++) {
        struct bpf_program *program = hooks[i].program;

        if (!bpf_program__autoload(program))
            continue;
        *hooks[i].link = program == bpf->progs.on_resume_kprobe
                             ? bpf_program__attach_kprobe(program, false, programs->kprobe_function)
                             : bpf_program__attach(program);
        if (!*hooks[i].link) {
            int code = error_from_errno();

            programs_detach(programs);
            return explain(code, "attach", error);
        }
    }
    return 0;
}

void programs_detach(struct programs *programs)
{
    collector_bpf__detach(programs->bpf);
}

void programs_set_rate(struct programs *programs, unsigned hz)
{
    struct settings *settings = &programs->bpf->bss->settings;

    settings->period_ns = NS_PER_SECOND / hz;
    settings->wait_shift = (uint32_t)lround(log2((double)settings->period_ns));
    settings->wait_allowance = MAX(hz / 2, 4);
}

void programs_read_counters(const struct programs *programs, uint64_t counters[COUNTERS])
{
    size_t cpus = (size_t)libbpf_num_possible_cpus();
    g_autofree uint64_t *values = g_new0(uint64_t, cpus);

    for (uint32_t counter = 0; counter < COUNTERS; counter++) {
        counters[counter] = 0;
        bpf_map__lookup_elem(programs->bpf->maps.event_counters, &counter, sizeof(counter), values,
                             cpus * sizeof(*values), 0);
        for (size_t cpu = 0; cpu < cpus; cpu++)
            counters[counter] += values[cpu];
    }
}
