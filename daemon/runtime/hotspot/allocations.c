/* Describes HotSpot's allocation probes, and reads how much each Java thread has allocated. */
#include "runtime/hotspot/allocations.h"

#include "bpf/runtime/hotspot/allocation_offsets.h"
#include "runtime/hotspot/histogram.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/hotspot/names.h"
#include "runtime/hotspot/perf_data.h"
#include "runtime/hotspot/threads.h"

#define PROBE_FLAG "-XX:+DTraceAllocProbes"

G_STATIC_ASSERT(sizeof(struct hotspot_allocation_offsets) <=
                G_SIZEOF_MEMBER(struct alloc_runtime, data));

struct visit {
    const struct jvm *jvm;
    runtime_thread_total_fn *visit;
    void *data;
};

/* AllocTracer's functions, which the JVM calls whether or not Flight Recorder runs. After the class
 * and the object, one takes the new buffer's size and the object's, and the other only the
 * object's. The last two are JDK 8's, from when it got Flight Recorder. */
static const struct runtime_refill refills[] = {
    {"_ZN11AllocTracer27send_allocation_in_new_tlabEP5KlassP*", 3, 2},
    {"_ZN11AllocTracer28send_allocation_outside_tlabEP5KlassP*", 2, 2},
    {"_ZN11AllocTracer33send_allocation_in_new_tlab_eventE11KlassHandleP*", 3, 2},
    {"_ZN11AllocTracer34send_allocation_outside_tlab_eventE11KlassHandleP*", 2, 2},
    {0},
};

/* Counting by thread is right on any JDK, so it serves all those before the fields of JDK 20. */
static struct hotspot_allocation_offsets offsets_for_bpf(const struct jvm_fields *at)
{
    if (at->list_capacity != JVM_ABSENT)
        return (struct hotspot_allocation_offsets){at->klass_name, at->symbol_length,
                                                   at->symbol_body};
    return (struct hotspot_allocation_offsets){at->klass_name,
                                               at->symbol_length,
                                               at->symbol_body,
                                               at->thread_os_thread,
                                               at->os_thread_id,
                                               at->thread_allocated_bytes,
                                               at->thread_buffer + at->buffer_start,
                                               at->thread_buffer + at->buffer_top};
}

static int open_heap(const struct runtime_target *target, void **heap,
                     struct alloc_runtime *for_bpf, bool *fires_probe, struct error *error)
{
    g_autofree struct jvm *jvm = g_new0(struct jvm, 1);
    int result = jvm_open(target, jvm, error);

    if (result < 0)
        return result;
    *fires_probe = jvm->flags.allocation_probes;

    struct hotspot_allocation_offsets offsets = offsets_for_bpf(&jvm->at);

    memcpy(for_bpf->data, &offsets, sizeof(offsets));
    *heap = g_steal_pointer(&jvm);
    return 0;
}

/* A thread's counter holds only the buffers that it has used up, so the filled part of its present
 * one is added, unless the thread has just changed that for another. */
static uint64_t read_allocated(const struct jvm *jvm, uint64_t thread)
{
    const struct jvm_fields *at = &jvm->at;
    uint64_t bytes = jvm_pointer(jvm, thread, at->thread_allocated_bytes);
    uint64_t start = jvm_pointer(jvm, thread + at->thread_buffer, at->buffer_start);
    uint64_t top = jvm_pointer(jvm, thread + at->thread_buffer, at->buffer_top);

    if (start && top > start && jvm_pointer(jvm, thread, at->thread_allocated_bytes) == bytes &&
        jvm_pointer(jvm, thread + at->thread_buffer, at->buffer_start) == start)
        bytes += top - start;
    return bytes;
}

static void visit_thread(uint64_t thread, void *data)
{
    const struct visit *visit = data;
    pid_t tid = java_thread_id(visit->jvm, thread);
    uint64_t bytes = read_allocated(visit->jvm, thread);

    /* A thread that has exited meanwhile leaves freed memory, in which anything may lie. */
    if (tid && java_thread_id(visit->jvm, thread) == tid)
        visit->visit(thread, tid, bytes, visit->data);
}

static void visit_threads(const void *heap, runtime_thread_total_fn *visit, void *data)
{
    java_threads_visit(heap, visit_thread, &(struct visit){heap, visit, data});
}

static char *type_name(const char *bytes, size_t size_bytes)
{
    g_autofree char *text = java_text_from_modified_utf8((const uint8_t *)bytes, size_bytes);

    return java_type_name(text);
}

static const char *refills_caveat(const void *heap)
{
    return ((const struct jvm *)heap)->flags.refills_in_stubs
               ? "This JVM's allocations are too low: C1's code refills its buffers unseen. Start "
                 "it "
                 "with -XX:-FastTLABRefill."
               : NULL;
}

static bool read_heap_size(const void *state, void **cache, struct runtime_heap_size *size)
{
    const struct jvm *jvm = hotspot_jvm(state);

    *cache = *cache ?: perf_data_find(jvm);
    size->limit_bytes = jvm->flags.max_heap_bytes;
    return *cache && perf_data_read_heap(jvm, *cache, &size->used_bytes);
}

static const char *refuse_histogram(const void *state)
{
    return hotspot_jvm(state)->flags.refuses_attach
               ? "this JVM runs with -XX:+DisableAttachMechanism, so it gives no class histogram"
               : NULL;
}

const struct runtime_allocations hotspot_allocations = {
    .refills = refills,
    .refills_caveat = refills_caveat,
    .provider = "hotspot",
    .probe = "object__alloc",
    .size_argument = 3,
    .type_argument = 1,
    .library = "/libjvm.so",
    .launcher = "/libjli.so",
    .without_library = "it has not loaded that JVM; for native code use source=malloc",
    .without_probe = "This JVM has neither symbols nor DTrace probes, so its allocations cannot be "
                     "probed. Install its debug symbols.",
    .without_flag = "This JVM has no symbols for its allocations: install its debug symbols, or "
                    "start it with " PROBE_FLAG ".",
    .flag = PROBE_FLAG,
    .program = "java",
    .flags_variable = "JAVA_TOOL_OPTIONS",
    .frame_kind = FRAME_JAVA,
    .open = open_heap,
    .visit_threads = visit_threads,
    .type_name = type_name,
    .read_heap_size = read_heap_size,
    .refuse_histogram = refuse_histogram,
    .take_histogram = histogram_take,
};
