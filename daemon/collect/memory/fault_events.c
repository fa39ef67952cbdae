/* Opens the software event for page faults. */
#include "collect/memory/fault_events.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collect/kernel/programs.h"

enum {
    /* A prime, so that it does not keep step with a program. */
    PERIOD_FAULTS = 7
};

static void destroy_link(void *link)
{
    bpf_link__destroy(link);
}

GPtrArray *fault_events_attach(struct collector_bpf *bpf)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_PAGE_FAULTS,
        .sample_period = PERIOD_FAULTS,
        .sample_type = PERF_SAMPLE_ADDR,
        .disabled = true,
    };

    if (!bpf->bss->faults_need_event)
        return NULL;

    GPtrArray *links = g_ptr_array_new_with_free_func(destroy_link);

    for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
        int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
        struct bpf_link *link =
            fd < 0 ? NULL : bpf_program__attach_perf_event(bpf->progs.on_fault_event, fd);

        if (link)
            g_ptr_array_add(links, link);
        else if (fd >= 0)
            close(fd);
    }
    bpf->bss->faults_event_period = links->len ? PERIOD_FAULTS : 0;
    return links;
}

void fault_events_detach(struct collector_bpf *bpf, GPtrArray *links)
{
    bpf->bss->faults_event_period = 0;
    g_ptr_array_unref(links);
}
