/* Inserts a batch into the tables of schema/clickhouse/, as RowBinary: first the frames and stacks
 * that this process has not sent yet, then the samples. */
#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "export/target.h"
#include "profile/frame_text.h"

#define INSERT(table, columns) "INSERT INTO " table " (" columns ") FORMAT RowBinary\n"

static void put_integer(GString *row, uint64_t value, size_t size)
{
    value = GUINT64_TO_LE(value);
    g_string_append_len(row, (const char *)&value, size);
}

static void put_length(GString *row, size_t length)
{
    for (; length >= 0x80; length >>= 7)
        g_string_append_c(row, length | 0x80);
    g_string_append_c(row, length);
}

static void put_texts(GString *row, const char *const *texts)
{
    for (; *texts; texts++) {
        put_length(row, strlen(*texts));
        g_string_append(row, *texts);
    }
}

static void put_frame(GString *rows, const struct frame *frame)
{
    const uint8_t enums[] = {frame->kind, frame->category, frame->tier, frame->flags};
    /* The table has no place for a JavaScript function's column, and that has no signature. */
    g_autofree char *column =
        frame_column(frame) ? g_strdup_printf("%u", frame_column(frame)) : NULL;

    put_integer(rows, frame->identity, sizeof(uint64_t));
    put_texts(rows, (const char *[]){frame->name, column ?: frame->signature, frame->file,
                                     frame->module, NULL});
    put_integer(rows, frame->line, sizeof(uint32_t));
    put_integer(rows, frame->first_line, sizeof(uint32_t));
    g_string_append_len(rows, (const char *)enums, sizeof(enums));
}

/* Returns the stack's ID. The table merges samples that differ only in their labels, so those
 * are a part of it. */
static uint64_t put_stack(GString *stack_rows, GString *frame_rows, const GPtrArray *frames,
                          const struct label_set *labels, GHashTable *known)
{
    g_autoptr(GString) ids = g_string_new(NULL);

    for (guint i = 0; i < frames->len; i++)
        put_integer(ids, ((const struct frame *)frames->pdata[i])->identity, sizeof(uint64_t));
    uint64_t id = XXH3_64bits_withSeed(ids->str, ids->len, labels ? labels->identity : 0);

    if (!g_hash_table_add(known, (void *)id))
        return id;
    put_integer(stack_rows, id, sizeof(id));
    put_length(stack_rows, frames->len);
    g_string_append_len(stack_rows, ids->str, ids->len);
    for (guint i = 0; i < frames->len; i++) {
        const struct frame *frame = frames->pdata[i];

        if (g_hash_table_add(known, (void *)frame->identity))
            put_frame(frame_rows, frame);
    }
    return id;
}

/* The columns that all samples of a process share. */
static void put_origin(GString *row, const struct batch *batch,
                       const struct stored_process *process)
{
    const struct store_process *about = &process->about;
    g_autofree char *service = batch_service(about);

    put_integer(row, batch->from_ns / NS_PER_SECOND, sizeof(uint32_t));
    put_integer(row, batch->to_ns - batch->from_ns, sizeof(uint64_t));
    put_integer(row, batch->period_ns, sizeof(uint64_t));
    put_texts(row, (const char *[]){batch->host, batch->store_id, NULL});
    put_integer(row, batch->id, sizeof(uint64_t));
    put_integer(row, process->id, sizeof(uint64_t));
    put_integer(row, about->pid, sizeof(uint32_t));
    put_texts(row, (const char *[]){about->name, about->exe, about->cgroup, about->unit,
                                    about->container, service, NULL});
}

static void put_labels(GString *row, const struct batch *batch, const struct label_set *own)
{
    put_length(row, batch->labels->len + (own ? own->count : 0));
    for (guint i = 0; i < batch->labels->len; i++)
        put_texts(row, (const char *[]){batch->labels->pdata[i], NULL});
    for (uint32_t i = 0; own && i < own->count; i++) {
        g_autofree char *text = g_strconcat(own->labels[i].key, "=", own->labels[i].value, NULL);

        put_texts(row, (const char *[]){text, NULL});
    }
}

static void add_post(GArray *posts, const char *statement, GString *rows)
{
    if (!rows->len)
        return;
    g_string_prepend(rows, statement);
    /* The answer must mean that a shard has the rows, not that they wait on one server's disk. */
    struct post post = {NULL, "insert_distributed_sync=1", "application/octet-stream",
                        g_bytes_new(rows->str, rows->len), true};

    g_array_append_val(posts, post);
}

static const char *name_of(const char *const *names, unsigned value)
{
    return value ? names[value] : "";
}

static int encode(const struct batch *batch, GHashTable *known, GArray *posts, struct error *error)
{
    g_autoptr(GString) frame_rows = g_string_new(NULL), stack_rows = g_string_new(NULL),
                       sample_rows = g_string_new(NULL), origin = g_string_new(NULL);
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    const struct stored_process *process = NULL;

    for (guint i = 0; i < batch->samples->len; i++) {
        const struct stored_sample *sample =
            &g_array_index(batch->samples, struct stored_sample, i);
        int result = store_stack_frames(batch->reader, sample->stack, frames, error);

        if (result < 0)
            return result;
        if (sample->thread.process != process) {
            process = sample->thread.process;
            put_origin(g_string_truncate(origin, 0), batch, process);
        }
        g_string_append_len(sample_rows, origin->str, origin->len);
        put_texts(sample_rows,
                  (const char *[]){sample->thread.name, sample_kinds[sample->kind].name,
                                   name_of(wait_state_names, sample->state),
                                   name_of(wait_reason_names, sample->reason), NULL});
        put_integer(sample_rows, put_stack(stack_rows, frame_rows, frames, sample->labels, known),
                    sizeof(uint64_t));
        put_integer(sample_rows, sample->count, sizeof(uint64_t));
        put_integer(sample_rows, sample->amount, sizeof(uint64_t));
        put_labels(sample_rows, batch, sample->labels);
    }
    add_post(
        posts,
        INSERT("frames",
               "id, name, signature, file, module, line, first_line, kind, category, tier, flags"),
        frame_rows);
    add_post(posts, INSERT("stacks", "id, frames"), stack_rows);
    add_post(
        posts,
        INSERT(
            "samples",
            "time, duration_ns, period_ns, host, store, batch, process, pid, comm, exe, "
            "cgroup, unit, container, service, thread, kind, state, reason, stack, count, amount, "
            "labels"),
        sample_rows);
    return 0;
}

const struct target clickhouse_target = {"clickhouse", .is_database = true, .encode = encode};
