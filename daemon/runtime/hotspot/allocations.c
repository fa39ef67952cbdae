/* Describes HotSpot's allocation probe, and reads how much each Java thread has allocated. */
#include "runtime/hotspot/allocations.h"

#include "bpf/runtime/hotspot/allocation_offsets.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/hotspot/names.h"
#include "runtime/hotspot/threads.h"

#define PROBE_FLAG "-XX:+DTraceAllocProbes"
#define WITHOUT_FLAG "This JVM reports no allocations: start it with " PROBE_FLAG "."

G_STATIC_ASSERT(sizeof(struct hotspot_allocation_offsets) <=
                G_SIZEOF_MEMBER(struct alloc_runtime, data));

struct visit {
    const struct jvm *jvm;
    runtime_thread_total_fn *visit;
    void *data;
};

static const char *advice(const void *state)
{
    return hotspot_jvm(state)->flags.allocation_probes ? NULL : WITHOUT_FLAG;
}

/* Counting by thread is right on any JDK, so it serves all those before the fields of JDK 20. */
static struct hotspot_allocation_offsets offsets_for_bpf(const struct jvm_fields *at)
{
    if (at->list_capacity != JVM_ABSENT)
        return (struct hotspot_allocation_offsets){0};
    return (struct hotspot_allocation_offsets){
        at->thread_os_thread, at->os_thread_id, at->thread_allocated_bytes,
        at->thread_buffer + at->buffer_start, at->thread_buffer + at->buffer_top};
}

static int open_heap(const struct runtime_target *target, void **heap,
                     struct alloc_runtime *for_bpf, struct error *error)
{
    g_autofree struct jvm *jvm = g_new0(struct jvm, 1);
    int result = jvm_open(target, jvm, error);

    if (result < 0)
        return result;
    if (!jvm->flags.allocation_probes)
        return error_set(error, -ENOTSUP, WITHOUT_FLAG);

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

const struct runtime_allocations hotspot_allocations = {
    .provider = "hotspot",
    .probe = "object__alloc",
    .size_argument = 3,
    .type_argument = 1,
    .library = "/libjvm.so",
    .launcher = "/libjli.so",
    .without_library = "it has not loaded that JVM; for native code use source=malloc",
    .without_probe = "This JVM was built without DTrace probes, so " PROBE_FLAG
                     " does nothing. Debian's and Temurin's builds have them.",
    .flag = PROBE_FLAG,
    .program = "java",
    .flags_variable = "JAVA_TOOL_OPTIONS",
    .frame_kind = FRAME_JAVA,
    .advice = advice,
    .open = open_heap,
    .visit_threads = visit_threads,
    .type_name = type_name,
};
