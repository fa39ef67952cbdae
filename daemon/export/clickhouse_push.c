/* Inserts a batch into the tables of schema/clickhouse/: first the frames and stacks that this
 * process has not sent yet, then counters and samples, and last the row that says that it came.
 * Each table's rows are sorted so that they compress well. */
#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "export/clickhouse_rows.h"
#include "export/native.h"
#include "export/target.h"
#include "profile/frame_text.h"
#include "profile/own_code.h"
#include "store/fleet/words.h"

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

struct pushed_stack {
    uint64_t id;
    const char *function;
    size_t depth;
    uint64_t frames[]; /* only if it is new */
};

struct pushed_sample {
    const struct sample_entry *entry;
    const struct pushed_stack *stack;
};

struct encoding {
    const struct batch *batch;
    GHashTable *known;
    GArray *posts;
    GHashTable *stacks; /* struct pushed_stack, by the store's ID */
    GPtrArray *new_stacks;
    GPtrArray *new_frames;
    GPtrArray *frames; /* of one stack */
};

static void add_post(const struct encoding *encoding, const struct native *block)
{
    /* The answer must mean that a shard has the rows, not that they wait on one server's disk. */
    struct post post = {
        NULL,         "insert_distributed_sync=1", "application/octet-stream", native_finish(block),
        .gzip = true, .is_repetitive = true};

    if (post.body)
        g_array_append_val(encoding->posts, post);
}

/* Every wait ends in the same function of the kernel, so that says least. */
static const char *name_function(const struct frame *const *frames, size_t depth)
{
    const struct frame *own = frames_innermost_own(frames, depth);

    for (size_t i = depth; !own && i-- > 0;)
        own = frames[i]->kind == FRAME_KERNEL ? NULL : frames[i];
    return own ? own->name : depth ? frames[depth - 1]->name : "";
}

static const struct pushed_stack *find_stack(struct encoding *encoding, uint64_t stored)
{
    struct pushed_stack *stack = g_hash_table_lookup(encoding->stacks, (void *)stored);

    if (stack)
        return stack;
    store_stack_frames(encoding->batch->reader, stored, encoding->frames, NULL);
    const struct frame *const *frames = (const void *)encoding->frames->pdata;
    size_t depth = encoding->frames->len;

    stack = g_malloc(sizeof(*stack) + depth * sizeof(uint64_t));
    for (size_t i = 0; i < depth; i++)
        stack->frames[i] = frames[i]->identity;
    stack->id = depth ? XXH3_64bits(stack->frames, depth * sizeof(uint64_t)) : 0;
    stack->function = name_function(frames, depth);
    stack->depth = depth;
    if (depth && g_hash_table_add(encoding->known, (void *)stack->id)) {
        g_ptr_array_add(encoding->new_stacks, stack);
        for (size_t i = 0; i < depth; i++)
            if (g_hash_table_add(encoding->known, (void *)frames[i]->identity))
                g_ptr_array_add(encoding->new_frames, (void *)frames[i]);
    } else {
        stack = g_realloc(stack, sizeof(*stack));
    }
    g_hash_table_insert(encoding->stacks, (void *)stored, stack);
    return stack;
}

static int compare_frames(const void *a, const void *b)
{
    const struct frame *left = *(const struct frame *const *)a;
    const struct frame *right = *(const struct frame *const *)b;

    return strcmp(left->module, right->module)
               ?: strcmp(left->file, right->file) ?: strcmp(left->name, right->name);
}

static void post_frames(const struct encoding *encoding)
{
    g_autoptr(Native) block = native_new("frames");

    g_ptr_array_sort(encoding->new_frames, compare_frames);
    for (guint i = 0; i < encoding->new_frames->len; i++) {
        const struct frame *frame = encoding->new_frames->pdata[i];
        /* The table has no place for a JavaScript function's column, and that has no signature. */
        g_autofree char *column =
            frame_column(frame) ? g_strdup_printf("%u", frame_column(frame)) : NULL;

        native_integer(block, "id", NATIVE_UINT64, frame->identity);
        native_text(block, "name", frame->name);
        native_text(block, "signature", column ?: frame->signature);
        native_text(block, "file", frame->file);
        native_text(block, "module", frame->module);
        native_integer(block, "line", NATIVE_UINT32, frame->line);
        native_integer(block, "first_line", NATIVE_UINT32, frame->first_line);
        native_integer(block, "kind", NATIVE_UINT8, frame->kind);
        native_integer(block, "category", NATIVE_UINT8, frame->category);
        native_integer(block, "tier", NATIVE_UINT8, frame->tier);
        native_integer(block, "flags", NATIVE_UINT8, frame->flags);
        native_end_row(block);
    }
    add_post(encoding, block);
}

static int compare_stacks(const void *a, const void *b)
{
    const struct pushed_stack *left = *(const struct pushed_stack *const *)a;
    const struct pushed_stack *right = *(const struct pushed_stack *const *)b;

    return memcmp(left->frames, right->frames, MIN(left->depth, right->depth) * sizeof(uint64_t))
               ?: COMPARE(left->depth, right->depth);
}

static void post_stacks(const struct encoding *encoding)
{
    g_autoptr(Native) block = native_new("stacks");

    g_ptr_array_sort(encoding->new_stacks, compare_stacks);
    for (guint i = 0; i < encoding->new_stacks->len; i++) {
        const struct pushed_stack *stack = encoding->new_stacks->pdata[i];

        native_integer(block, "id", NATIVE_UINT64, stack->id);
        native_integers(block, "frames", stack->frames, stack->depth);
        native_end_row(block);
    }
    add_post(encoding, block);
}

static void put_batch(struct native *block, const struct batch *batch, const GPtrArray *labels)
{
    native_integer(block, "time", NATIVE_DATETIME, batch->from_ns / NS_PER_SECOND);
    native_integer(block, "duration_ns", NATIVE_UINT64, batch->to_ns - batch->from_ns);
    native_text(block, "host", batch->host);
    native_text(block, "store", batch->store_id);
    native_integer(block, "batch", NATIVE_UINT64, batch->id);
    native_texts(block, "labels", labels);
    native_integer(block, "version", NATIVE_UINT8, FLEET_VERSION);
}

static void put_thread(struct native *block, const struct stored_process *process, const char *name)
{
    const struct store_process *about = &process->about;

    native_integer(block, "process", NATIVE_UINT64, process->id);
    native_integer(block, "pid", NATIVE_UINT32, about->pid);
    native_text(block, "comm", about->name);
    native_text(block, "role", about->role);
    native_text(block, "exe", about->exe);
    native_text(block, "cgroup", about->cgroup);
    native_text(block, "unit", about->unit);
    native_text(block, "container", about->container);
    native_text(block, "container_name", about->container_name);
    native_text(block, "pod", about->pod);
    native_text(block, "namespace", about->pod_namespace);
    native_text(block, "workload", about->workload);
    native_text(block, "service", process->service);
    native_text(block, "thread", name);
}

static void post_counters(const struct encoding *encoding, const GPtrArray *rows)
{
#define COUNTER(name)                                                                              \
    {                                                                                              \
#name, offsetof(struct store_counters, name)                                               \
    }
    static const struct {
        const char *name;
        size_t offset;
    } columns[] = {
        COUNTER(on_cpu_ns),          COUNTER(runnable_ns),       COUNTER(sleeping_ns),
        COUNTER(uninterruptible_ns), COUNTER(quota_ns),          COUNTER(stolen_ns),
        COUNTER(switches_preempted), COUNTER(switches_sleeping), COUNTER(switches_uninterruptible),
        COUNTER(switches_other),     COUNTER(migrations),        COUNTER(latency_max_ns),
    };
    const struct batch *batch = encoding->batch;
    g_autoptr(Native) block = native_new("counters");

    for (guint i = 0; i < rows->len; i++) {
        const struct row_counters *row = rows->pdata[i];

        put_batch(block, batch, batch->labels);
        put_thread(block, row->process, row->thread);
        native_text(block, "runtime", row->process->about.runtime);
        native_text(block, "note", row->process->about.note);
        native_integer(block, "lived_ns", NATIVE_UINT64, batch->to_ns - batch->from_ns);
        for (size_t column = 0; column < G_N_ELEMENTS(columns); column++)
            native_integer(block, columns[column].name, NATIVE_UINT64,
                           G_STRUCT_MEMBER(uint64_t, &row->counters, columns[column].offset));
        native_integers(block, "latency", row->counters.latency, STORE_LATENCY_BINS);
        native_end_row(block);
    }
    add_post(encoding, block);
}

static int compare_samples(const void *a, const void *b)
{
    const struct pushed_sample *left = a;
    const struct pushed_sample *right = b;

    return COMPARE(left->entry->root, right->entry->root)
               ?: strcmp(left->stack->function, right->stack->function)
               ?: COMPARE(left->stack->id, right->stack->id);
}

/* Resampled weights are fractions. Carrying what is left over keeps the totals. */
static uint64_t round_on(double value, double *carried)
{
    double whole = MAX(round(value + *carried), 0);

    *carried += value - whole;
    return (uint64_t)whole;
}

static void post_samples(const struct encoding *encoding, const struct clickhouse_rows *rows,
                         const GArray *samples)
{
    const struct pushed_sample *all = (const void *)samples->data;
    g_autoptr(Native) block = native_new("samples");
    struct sample_entry sum = {0};
    double carried[2] = {0};

    for (guint i = 0; i < samples->len; i++) {
        const struct row_origin *origin = rows->origins->pdata[all[i].entry->root];

        sum.count += all[i].entry->count;
        sum.weight += all[i].entry->weight;
        sum.variance += all[i].entry->variance;
        /* A store may hold one stack under two IDs, and the table would keep only one row. */
        if (i + 1 < samples->len && compare_samples(&all[i], &all[i + 1]) == 0)
            continue;
        put_batch(block, encoding->batch, origin->labels);
        put_thread(block, origin->process, origin->thread);
        native_integer(block, "period_ns", NATIVE_UINT64, rows->period_ns);
        native_text(block, "kind", origin->kind);
        native_text(block, "state", origin->state);
        native_text(block, "reason", origin->reason);
        native_text(block, "purpose", origin->purpose);
        native_text(block, "object", origin->object);
        native_text(block, "function", all[i].stack->function);
        native_integer(block, "stack", NATIVE_UINT64, all[i].stack->id);
        native_integer(block, "count", NATIVE_UINT64, round_on(sum.count, &carried[0]));
        native_integer(block, "amount", NATIVE_UINT64, round_on(sum.weight, &carried[1]));
        native_integer(block, "step", NATIVE_UINT64, llround(sum.variance / MAX(sum.weight, 1)));
        native_end_row(block);
        sum = (struct sample_entry){0};
    }
    add_post(encoding, block);
}

static void post_batch(const struct encoding *encoding, const struct clickhouse_rows *rows)
{
    g_autoptr(Native) block = native_new("batches");

    put_batch(block, encoding->batch, encoding->batch->labels);
    native_integer(block, "from_ns", NATIVE_INT64, encoding->batch->from_ns);
    native_integer(block, "period_ns", NATIVE_UINT64, rows->period_ns);
    native_text(block, "gap", rows->gap);
    native_texts(block, "loss_names", rows->loss_names);
    native_integers(block, "lost", (const void *)rows->lost->data, rows->lost->len);
    native_integers(block, "kept", (const void *)rows->kept->data, rows->kept->len);
    native_end_row(block);
    add_post(encoding, block);
}

static int encode(const struct batch *batch, GHashTable *known, GArray *posts, struct error *error)
{
    g_autoptr(GHashTable) stacks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) new_stacks = g_ptr_array_new(), new_frames = g_ptr_array_new(),
                         frames = g_ptr_array_new();
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct pushed_sample));
    struct encoding encoding = {batch, known, posts, stacks, new_stacks, new_frames, frames};
    g_auto(ClickhouseRows) rows;
    int result = clickhouse_rows_read(batch, &rows, error);

    for (unsigned kind = 0; kind < ROWS_KINDS; kind++) {
        const GArray *entries = rows.samples[kind].entries;

        for (guint i = 0; i < entries->len; i++) {
            const struct sample_entry *entry = &g_array_index(entries, struct sample_entry, i);
            struct pushed_sample sample = {entry, find_stack(&encoding, entry->stack)};

            g_array_append_val(samples, sample);
        }
    }
    /* This reports any failure of the look-ups before it. */
    result = result ?: store_stack_frames(batch->reader, 0, frames, error);
    if (result < 0)
        return result;
    g_array_sort(samples, compare_samples);
    post_frames(&encoding);
    post_stacks(&encoding);
    post_counters(&encoding, rows.counters);
    post_samples(&encoding, &rows, samples);
    post_batch(&encoding, &rows);
    return 0;
}

const struct target clickhouse_target = {"clickhouse", .is_database = true, .reads_itself = true,
                                         .encode = encode};
