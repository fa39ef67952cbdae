/* Attaches to HotSpot, and names the frames that bpf/runtime/hotspot/walker.h emits. */
#include "runtime/hotspot/hotspot.h"

#include "base/clock.h"
#include "runtime/hotspot/allocations.h"
#include "runtime/hotspot/catalog.h"
#include "runtime/hotspot/perf_map.h"
#include "runtime/hotspot/reuse.h"
#include "runtime/hotspot/slow_path.h"
#include "runtime/hotspot/threads.h"
#include "runtime/hotspot/waits.h"

enum {
    LEVEL_C2 = 4
};

G_STATIC_ASSERT(sizeof(struct hotspot_layout) <= WALK_RUNTIME_DATA_BYTES);

/* Any JVM defines the second, and `status` says why one that is not HotSpot has no names. */
static const char *const markers[] = {"gHotSpotVMStructs", "JNI_CreateJavaVM", NULL};

struct hotspot {
    struct jvm jvm;
    struct catalog *catalog;
    struct thread_names *thread_names;
    struct reuse reuse;
};

static int attach(const struct runtime_target *target, struct runtime_plan *plan, void **state,
                  struct error *error)
{
    g_autofree struct hotspot *hotspot = g_new(struct hotspot, 1);
    const struct jvm *jvm = &hotspot->jvm;
    int result = jvm_open(target, &hotspot->jvm, error);

    /* Another vendor's libjvm.so is still a JVM, and `status` should say why it has no names. */
    if (result < 0)
        return result == -ENOENT ? -ENOTSUP : result;
    hotspot->jvm.layout.locks = hotspot_describe_locks(jvm);
    hotspot->catalog = catalog_new(jvm);
    hotspot->thread_names = thread_names_new(jvm);
    hotspot->reuse = reuse_open(jvm, target);
    memcpy(plan->data, &jvm->layout, sizeof(jvm->layout));
    plan->ranges[plan->range_count++] =
        (struct runtime_range){jvm->layout.code_start, jvm->layout.code_end};
    g_snprintf(plan->status, sizeof(plan->status), "HotSpot %s%s", jvm->release,
               jvm->flags.debug_non_safepoints ? "" : "; inlining is known at calls and loops");
    *state = g_steal_pointer(&hotspot);
    return 0;
}

static void detach(void *state)
{
    struct hotspot *hotspot = state;

    catalog_free(hotspot->catalog);
    thread_names_free(hotspot->thread_names);
    g_free(hotspot);
}

static void add(struct frame_sink *sink, struct frame frame)
{
    frame_finish(&frame);
    sink->add(sink, &frame);
}

static bool is_of_the_jdk(const char *name)
{
    static const char *const packages[] = {"java.", "javax.", "jdk.", "sun.", "com.sun."};

    for (size_t i = 0; i < G_N_ELEMENTS(packages); i++) {
        if (g_str_has_prefix(name, packages[i]))
            return true;
    }
    return false;
}

/* `method` is NULL if the JVM freed it, or exited, before the sample was read. */
static void add_method(struct frame_sink *sink, const struct java_method *method,
                       uint32_t bytecode_index, enum frame_tier tier, uint8_t flags)
{
    struct frame frame = {.kind = FRAME_JAVA, .category = CATEGORY_APP};

    if (method) {
        frame.name = method->full_name;
        frame.signature = method->signature;
        frame.file = method->source_file;
        frame.line = line_table_find(method->lines, bytecode_index);
        frame.first_line = method->first_line;
        frame.category = is_of_the_jdk(method->full_name) ? CATEGORY_CORE : CATEGORY_APP;
        frame.tier = tier;
        frame.flags = flags;
    } else {
        frame.name = "[unloaded Java code]";
        frame.flags = FRAME_UNNAMED;
    }
    add(sink, frame);
}

/* Finds the inlined method at a PC. By default the JIT describes only safepoints. The test and jump
 * that close a loop come just after its safepoint poll, so they would count for whichever method
 * was inlined next. To avoid that, the search starts a few bytes before the PC. */
static uint32_t find_scope(const struct jvm *jvm, const struct nmethod *nmethod,
                           const struct walk_frame *raw)
{
    enum {
        LOOP_END_BYTES = 16
    };
    bool is_sparse = raw->type == HOTSPOT_COMPILED_LEAF && !jvm->flags.debug_non_safepoints;

    if (raw->type == HOTSPOT_COMPILED_EDGE)
        return SCOPE_NONE;
    /* A site at the slow path's very start is that of the call before it. */
    if (raw->type == HOTSPOT_COMPILED && nmethod->slow_paths &&
        !scope_table_describes(&nmethod->table, raw->detail))
        return scope_table_find(&nmethod->table,
                                slow_paths_find(nmethod->slow_paths, raw->detail) + 1);
    return scope_table_find(&nmethod->table,
                            raw->detail - (is_sparse ? MIN(raw->detail, LOOP_END_BYTES) : 0));
}

static void add_compiled(const struct hotspot *hotspot, const struct walk_frame *raw,
                         struct frame_sink *sink)
{
    struct catalog *catalog = hotspot->catalog;
    const struct nmethod *nmethod = catalog_nmethod(catalog, raw->object, raw->cookie);

    if (!nmethod) {
        add_method(sink, NULL, 0, TIER_NONE, 0);
        return;
    }

    const struct code_scope *chain[SCOPE_MAX_DEPTH];
    size_t depth =
        scope_table_chain(&nmethod->table, find_scope(&hotspot->jvm, nmethod, raw), chain);
    enum frame_tier tier = nmethod->level == LEVEL_C2 ? TIER_OPTIMIZED
                           : nmethod->level           ? TIER_BASELINE
                                                      : TIER_NONE;

    add_method(sink, catalog_nmethod_method(catalog, nmethod, 0),
               depth ? chain[0]->bytecode_index : 0, tier, 0);
    for (size_t i = 1; i < depth; i++)
        add_method(sink, catalog_nmethod_method(catalog, nmethod, chain[i]->method_index),
                   chain[i]->bytecode_index, tier, FRAME_INLINED);
}

static void add_stub(struct catalog *catalog, const struct walk_frame *raw, struct frame_sink *sink)
{
    const char *name = catalog_stub_name(catalog, raw->object, raw->detail);

    add(sink, (struct frame){
                  .name = name ?: "[JVM stub]",
                  .kind = FRAME_JIT,
                  .flags = name ? 0 : FRAME_UNNAMED,
              });
}

/* The host's walk reads a method's fingerprint or a compilation's ID after the sample, when another
 * may have taken its address. It is the right one if an earlier sample held it too, or if the JVM
 * has freed nothing of that sort since. */
static bool is_of_its_time(struct hotspot *hotspot, const struct walk_frame *raw,
                           struct frame_sink *sink)
{
    if (catalog_was_used(hotspot->catalog, raw->object, raw->cookie, sink->time_ns))
        return true;
    sink->was_too_late =
        sink->is_late &&
        !(raw->type == HOTSPOT_INTERPRETED ? reuse_spared_classes(&hotspot->reuse, sink->time_ns)
                                           : reuse_spared_code(&hotspot->reuse, sink->time_ns));
    if (sink->was_too_late)
        return false;
    catalog_note_use(hotspot->catalog, raw->object, raw->cookie, sink->time_ns);
    return true;
}

static void add_unnamed(struct frame_sink *sink, const char *name)
{
    add(sink,
        (struct frame){
            .name = name, .kind = FRAME_JAVA, .category = CATEGORY_APP, .flags = FRAME_UNNAMED});
}

static void name_frame(void *state, const struct walk_frame *raw, struct frame_sink *sink)
{
    struct hotspot *hotspot = state;
    struct catalog *catalog = hotspot->catalog;

    catalog_trim(catalog);
    reuse_watch(&hotspot->reuse, sink->time_ns);
    if (raw->type == HOTSPOT_UNREAD_CHUNKS)
        add_unnamed(sink, "[virtual thread's callers]");
    else if (raw->type == HOTSPOT_STUB)
        add_stub(catalog, raw, sink);
    else if (!is_of_its_time(hotspot, raw, sink))
        add_unnamed(sink, "[Java code, read too late]");
    else if (raw->type == HOTSPOT_INTERPRETED)
        add_method(sink, catalog_method(catalog, raw->object, raw->cookie), raw->detail,
                   TIER_INTERPRETED, 0);
    else
        add_compiled(state, raw, sink);
}

static size_t cache_bytes(const void *state)
{
    return catalog_bytes(((const struct hotspot *)state)->catalog);
}

static void forget(void *state)
{
    catalog_forget(((struct hotspot *)state)->catalog);
}

static const char *thread_name(void *state, pid_t namespace_tid)
{
    struct hotspot *hotspot = state;

    return thread_names_find(hotspot->thread_names, namespace_tid, clock_monotonic_ns());
}

const struct jvm *hotspot_jvm(const void *state)
{
    return &((const struct hotspot *)state)->jvm;
}

uint64_t hotspot_thread(void *state, pid_t namespace_tid)
{
    struct hotspot *hotspot = state;

    return thread_names_address(hotspot->thread_names, namespace_tid, clock_monotonic_ns());
}

const struct runtime hotspot_runtime = {
    .name = "jvm",
    .id = WALK_RUNTIME_HOTSPOT,
    .markers = markers,
    .symbols = jvm_symbols,
    .attach = attach,
    .name_frame = name_frame,
    .cache_bytes = cache_bytes,
    .forget = forget,
    .thread_name = thread_name,
    .detach = detach,
    .waits = &hotspot_waits,
    .allocations = &hotspot_allocations,
    .write_perf_map = perf_map_write,
};
