/* A reader's caches of the dictionaries. A store may be damaged or hostile, so every value is
 * checked before use. */
#include "store/read/stand_in.h"
#include "store/series/stack_chain.h"

#include <xxhash.h>

#include "store/series/label_text.h"

enum {
    STACK_BLOCK = 32,
    CACHED_STACK_BLOCKS = 1 << 15,
    ENTRY_BYTES = 48 /* what a hash table and malloc() add to an entry */
};

/* A stack's parent usually has the ID before its own, so stacks are read a block at a time. */
struct stack_block {
    uint64_t number; /* counted from 1; 0 in an unused block */
    struct stack_node nodes[STACK_BLOCK];
};

static const char unknown_name[] = "[unknown]";

const char *reader_keep_text(struct store_reader *reader, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    return g_string_chunk_insert(reader->strings, valid);
}

struct known_name *reader_name(struct store_reader *reader, uint64_t id)
{
    struct known_name *name = g_hash_table_lookup(reader->names, (void *)id);

    if (name)
        return name;
    sqlite3_stmt *row =
        sql_query(&reader->sql, "SELECT text FROM names WHERE id = ?", SQL_VALUES(id));

    name = g_new0(struct known_name, 1);
    name->text = sql_next(&reader->sql, row) ? reader_keep_text(reader, sql_text(row, 0)) : "";
    store_reader_charge(reader, ENTRY_BYTES + sizeof(*name) + strlen(name->text));
    g_hash_table_insert(reader->names, (void *)id, name);
    return name;
}

struct known_object *reader_object(struct store_reader *reader, uint64_t id)
{
    struct known_object *known = g_hash_table_lookup(reader->objects, (void *)id);

    if (known)
        return known;
    const char *text = reader_name(reader, id)->text;

    known = g_new0(struct known_object, 1);
    known->object = wait_object_read(text);
    store_reader_charge(reader, (size_t)2 * ENTRY_BYTES + strlen(text));
    g_hash_table_insert(reader->objects, (void *)id, known);
    return known;
}

void known_object_free(void *known)
{
    g_free(((struct known_object *)known)->object);
    g_free(known);
}

struct known_labels *reader_labels(struct store_reader *reader, const uint64_t *cells)
{
    const uint64_t ids[] = {cells[SAMPLE_LABELS], cells[SAMPLE_REQUEST_LABELS]};
    void *key = (void *)XXH3_64bits(ids, sizeof(ids));
    struct known_labels *known = g_hash_table_lookup(reader->label_sets, key);

    if (known)
        return known;
    known = g_new0(struct known_labels, 1);
    known->set =
        label_text_read(reader_name(reader, ids[0])->text, reader_name(reader, ids[1])->text);
    store_reader_charge(reader, (size_t)2 * ENTRY_BYTES +
                                    strlen(reader_name(reader, ids[0])->text) +
                                    strlen(reader_name(reader, ids[1])->text));
    g_hash_table_insert(reader->label_sets, key, known);
    return known;
}

void known_labels_free(void *known)
{
    g_free(((struct known_labels *)known)->set);
    g_free(known);
}

static const char *find_host(struct store_reader *reader)
{
    sqlite3_stmt *rows =
        reader->host ? NULL : sql_query(&reader->sql, "SELECT host FROM store", SQL_NO_VALUES);

    while (rows && sql_next(&reader->sql, rows))
        reader->host = reader_keep_text(reader, sql_text(rows, 0));
    return reader->host ?: "";
}

struct known_process *reader_process(struct store_reader *reader, uint64_t id)
{
    struct known_process *known = g_hash_table_lookup(reader->processes, (void *)id);

    if (known)
        return known;
    known = g_new0(struct known_process, 1);
    struct store_process *about = &known->process.about;
    const char **texts[] = {&about->name,    &about->parent_name,   &about->exe,
                            &about->cgroup,  &about->unit,          &about->container,
                            &about->runtime, &about->note,          &about->role,
                            &about->pod,     &about->pod_namespace, &about->container_name,
                            &about->workload};
    sqlite3_stmt *row =
        sql_query(&reader->sql,
                  "SELECT pid, parent_pid, started_ns, exited_ns, oom_killed, "
                  "name, parent_name, exe, cgroup, unit, container, runtime, note, role, "
                  "pod, namespace, container_name, workload, runs FROM processes WHERE id = ?",
                  SQL_VALUES(id));
    bool found = sql_next(&reader->sql, row);

    known->process.id = id;
    if (found)
        *about = (struct store_process){sqlite3_column_int64(row, 0),
                                        sqlite3_column_int64(row, 1),
                                        sqlite3_column_int64(row, 2),
                                        sqlite3_column_int64(row, 3),
                                        sqlite3_column_int(row, 4),
                                        .runs = sqlite3_column_int64(row, 5 + G_N_ELEMENTS(texts))};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = reader_name(reader, found ? sqlite3_column_int64(row, 5 + i) : 0)->text;
    if (!about->pid && !*about->name)
        about->name = unknown_name;
    g_autofree char *service = store_process_service(about);

    known->process.service = g_string_chunk_insert_const(reader->strings, service);
    known->process.host = find_host(reader);
    if (*about->pod_namespace) {
        g_autofree char *title = g_strconcat(about->pod_namespace, "/", about->pod, NULL);

        known->process.pod_title = g_string_chunk_insert_const(reader->strings, title);
    }
    store_reader_charge(reader, ENTRY_BYTES + sizeof(*known));
    g_hash_table_insert(reader->processes, (void *)id, known);
    return known;
}

static uint8_t column_below(sqlite3_stmt *statement, int column, unsigned limit)
{
    unsigned value = sqlite3_column_int(statement, column);

    return value < limit ? value : 0;
}

struct frame frame_from_row(sqlite3_stmt *statement)
{
    return (struct frame){
        .kind = column_below(statement, 0, FRAME_KIND_COUNT),
        .category = column_below(statement, 1, CATEGORY_COUNT),
        .tier = column_below(statement, 2, TIER_COUNT),
        .flags = sqlite3_column_int(statement, 3),
        .line = sqlite3_column_int64(statement, 4),
        .first_line = sqlite3_column_int64(statement, 5),
        .offset = sqlite3_column_int64(statement, 6),
        .name = sql_text(statement, 7),
        .signature = sql_text(statement, 8),
        .file = sql_text(statement, 9),
        .module = sql_text(statement, 10),
        .build_id = sql_text(statement, 11),
    };
}

const struct frame *reader_frame(struct store_reader *reader, uint64_t id)
{
    struct frame *frame = g_hash_table_lookup(reader->frames, (void *)id);

    if (frame)
        return frame;
    sqlite3_stmt *row = sql_query(&reader->sql, "SELECT " FRAME_COLUMNS " FROM frames WHERE id = ?",
                                  SQL_VALUES(id));
    struct frame stored = {.name = unknown_name, .kind = FRAME_MARKER};

    if (sql_next(&reader->sql, row))
        stored = frame_from_row(row);
    frame_finish(&stored);
    frame = frame_copy(&stored);
    store_reader_charge(reader, ENTRY_BYTES + sizeof(*frame) + strlen(frame->name) +
                                    strlen(frame->signature) + strlen(frame->file) +
                                    strlen(frame->module) + strlen(frame->build_id));
    g_hash_table_insert(reader->frames, (void *)id, frame);
    return frame;
}

static void load_stack_block(struct sql *sql, uint64_t first, struct stack_node *block)
{
    sqlite3_stmt *rows =
        sql_query(sql, "SELECT " STACK_CHAIN_COLUMNS " FROM stacks WHERE id >= ? ORDER BY id",
                  SQL_VALUES(first));
    struct stack_chain chain;

    for (uint64_t filled = 0; filled < STACK_BLOCK && sql_next(sql, rows);) {
        stack_chain_read(rows, &chain);
        for (; filled < STACK_BLOCK && first + filled <= chain.last; filled++)
            if (stack_chain_has(&chain, first + filled))
                block[filled] = (struct stack_node){stack_chain_parent(&chain, first + filled),
                                                    stack_chain_frame(&chain, first + filled)};
    }
    sqlite3_reset(rows);
}

struct stack_node reader_stack(struct store_reader *reader, uint64_t id)
{
    uint64_t number = id / STACK_BLOCK + 1;

    if (reader->stand_in)
        return reader->stand_in->stack(reader->stand_in, id);
    if (!reader->stack_blocks)
        reader->stack_blocks = g_new0(struct stack_block, CACHED_STACK_BLOCKS);
    struct stack_block *block = &reader->stack_blocks[number % CACHED_STACK_BLOCKS];

    if (block->number != number) {
        *block = (struct stack_block){number};
        load_stack_block(&reader->sql, id - id % STACK_BLOCK, block->nodes);
    }
    return block->nodes[id % STACK_BLOCK];
}

int store_stack_frames(struct store_reader *reader, uint64_t stack, GPtrArray *frames,
                       struct error *error)
{
    guint depth = 0;

    for (uint64_t id = stack; id; id = reader_stack(reader, id).parent)
        depth++;
    g_ptr_array_set_size(frames, depth);
    for (uint64_t id = stack; id; id = reader_stack(reader, id).parent)
        frames->pdata[--depth] = (void *)reader_frame(reader, reader_stack(reader, id).frame);
    return sql_status(&reader->sql, error);
}
