/* `stack_cost PILOTLIGHT OBJECT PID` samples one process with bpf/stack_cost.bpf.c. Once our walker
 * has learnt the process, it prints "METHOD NANOSECONDS" for each tick, and "frames COUNT" for each
 * of our stacks that BPF finished by itself. */
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "collect/stacks/resolver.h"
#include "process/live_processes.h"
#include "tests/bench/bpf/stack_cost.h"

enum {
    WARM_STACKS = 100,
    MEASUREMENTS = 2000,
    HZ = 997,
    PAUSE_US = 50000
};

struct bench {
    struct resolver_options options;
    struct resolver *resolver;
    uint32_t pid;
    size_t warm_stacks;
    size_t measurements;
};

static void on_stack(const struct resolved_stack *stack, void *data)
{
    struct bench *bench = data;

    if (bench->warm_stacks >= WARM_STACKS && stack->quality == STACK_COMPLETE)
        printf("frames %zu\n", stack->frame_count);
}

static int on_record(void *data, void *bytes, size_t size_bytes)
{
    struct bench *bench = data;
    const struct measurement *record = bytes;
    const struct raw_stack *raw = (const void *)(record + 1);

    if (size_bytes < sizeof(*record) || record->process.pid != bench->pid)
        return 0;
    if (record->method == METHOD_COUNT) {
        struct process *process =
            process_table_get(bench->options.processes, &record->process, record->time_ns, 0);

        bench->warm_stacks += raw->result == WALK_COMPLETE;
        return resolver_submit(bench->resolver, process, record->time_ns, record, sizeof(*record),
                               size_bytes);
    }
    if (bench->warm_stacks >= WARM_STACKS) {
        printf("%llu %llu\n", record->method, record->cost_ns);
        bench->measurements++;
    }
    return 0;
}

static bool attach(struct bpf_object *object, uint32_t pid)
{
    struct perf_event_attr clock = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(clock),
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = NS_PER_SECOND / HZ,
    };
    int fd = (int)syscall(SYS_perf_event_open, &clock, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);

    return fd >= 0 && bpf_object__load(object) == 0 &&
           bpf_program__attach_perf_event(bpf_object__next_program(object, NULL), fd);
}

int main(int argc, char **argv)
{
    struct bench bench = {.options = {.on_stack = on_stack, .data = &bench}};
    struct resolver_options *options = &bench.options;
    struct error error = {"cannot load or attach the BPF program"};
    sd_event *loop;

    if (argc != 4 || sd_event_new(&loop) < 0)
        return 2;
    bench.pid = (uint32_t)strtoul(argv[3], NULL, 10);
    options->event = loop;
    options->object = bpf_object__open(argv[2]);
    if (!options->object ||
        process_table_new(live_processes_new(loop, NULL), &options->processes, &error) < 0 ||
        symbolizer_new(loop, &(struct symbolizer_options){.program = argv[1]}, &options->symbolizer,
                       &error) < 0 ||
        resolver_new(options, &bench.resolver, &error) < 0 || !attach(options->object, bench.pid)) {
        (void)fprintf(stderr, "%s\n", error.message);
        return 1;
    }

    struct ring_buffer *ring = ring_buffer__new(
        bpf_object__find_map_fd_by_name(options->object, "ring"), on_record, &bench, NULL);

    while (bench.measurements < MEASUREMENTS) {
        process_table_update(options->processes);
        if (sd_event_run(loop, PAUSE_US) < 0 || ring_buffer__consume(ring) < 0)
            return 1;
        resolver_tick(bench.resolver);
    }
    resolver_free(bench.resolver);
    symbolizer_free(options->symbolizer);
    return 0;
}
