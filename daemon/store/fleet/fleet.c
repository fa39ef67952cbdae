/* Opens a fleet's reader, runs its statements, and takes the columns of their answers. */
#include <xxhash.h>

#include "store/fleet/state.h"

enum {
    MAX_ANSWER_BYTES = 48 << 20,
    /* Views read the same coverage and counters many times over. */
    MAX_KEPT_ANSWERS = 64,
    MAX_KEPT_BYTES = 256 << 10,
    NAME_BYTES = 80
};

int fleet_check(const struct selection *selection, struct error *error)
{
    for (const struct selection *side = selection; side; side = side->base) {
        if (selection_needs_single_samples(side) || side->stripe_ns)
            return error_set(
                error, -EINVAL,
                "tid, min_wait and stripe select single samples, which are not pushed; ask a "
                "daemon");
        if (selection_needs_buckets(side))
            return error_set(error, -EINVAL,
                             "trace and span IDs need a daemon: they are not pushed");
    }
    return 0;
}

static void fleet_free(struct stand_in *self)
{
    struct fleet *fleet = (struct fleet *)self;

    fleet->link->close(fleet->link);
    g_hash_table_unref(fleet->answers);
    g_array_unref(fleet->nodes);
    g_hash_table_unref(fleet->stacks);
    g_hash_table_unref(fleet->callers);
    g_array_unref(fleet->unfetched);
    g_free(fleet);
}

int fleet_reader_open(const struct fleet_source *source, const struct selection *selection,
                      struct store_reader **reader, struct error *error)
{
    struct fleet_link *link;
    int result = source->connect(source, &link, error);

    if (result < 0)
        return result;
    struct fleet *fleet = g_new(struct fleet, 1);

    *fleet = (struct fleet){
        .stand_in = {fleet_scan, fleet_stack, fleet_read_coverage, fleet_read_info, fleet_free},
        .link = link,
        .selection = selection,
        .answers =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref),
        .nodes = g_array_set_size(g_array_new(false, true, sizeof(struct stack_node)), 1),
        .stacks = g_hash_table_new(NULL, NULL),
        .callers = g_hash_table_new(NULL, NULL),
        .unfetched = g_array_new(false, false, sizeof(uint64_t)),
    };
    *reader = fleet->reader = reader_new_over(&fleet->stand_in);
    return 0;
}

/* Returns NULL after a failure. */
static GBytes *send_statement(struct fleet *fleet, const char *sql)
{
    GBytes *answer = NULL;
    struct error error;

    if (fleet->reader->sql.failure)
        return NULL;
    int result = fleet->link->ask(fleet->link, sql, MAX_ANSWER_BYTES, &answer, &error);

    if (result < 0)
        sql_fail(&fleet->reader->sql, result, error.message);
    return answer;
}

struct fleet_rows fleet_ask(struct fleet *fleet, const char *format, ...)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    va_list arguments;
    size_t size = 0;

    va_start(arguments, format);
    g_string_vprintf(sql, format, arguments);
    va_end(arguments);
    g_string_append(sql, " FORMAT RowBinary");
    GBytes *kept = g_hash_table_lookup(fleet->answers, sql->str);
    GBytes *answer = kept ? g_bytes_ref(kept) : send_statement(fleet, sql->str);
    const void *data = answer ? g_bytes_get_data(answer, &size) : NULL;

    if (answer && !kept && size + sql->len <= MAX_KEPT_BYTES &&
        g_hash_table_size(fleet->answers) < MAX_KEPT_ANSWERS)
        g_hash_table_insert(fleet->answers, g_strdup(sql->str), g_bytes_ref(answer));
    return (struct fleet_rows){fleet, answer, cursor_over(data, size)};
}

void fleet_run(struct fleet *fleet, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *sql = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_bytes_unref(send_statement(fleet, sql));
}

void fleet_rows_clear(struct fleet_rows *rows)
{
    if (rows->cursor.failed)
        sql_fail(&rows->fleet->reader->sql, -EHOSTDOWN,
                 "the answer is not from ClickHouse with pilotlight's tables; check --clickhouse");
    g_clear_pointer(&rows->bytes, g_bytes_unref);
}

bool fleet_next(struct fleet_rows *rows)
{
    return cursor_remaining(&rows->cursor) && !rows->fleet->reader->sql.failure;
}

double fleet_number(struct fleet_rows *rows)
{
    uint64_t bits = cursor_u64(&rows->cursor);
    double number;

    memcpy(&number, &bits, sizeof(number));
    return number > 0 ? MIN(number, 0x1p62) : 0;
}

int64_t fleet_integer(struct fleet_rows *rows)
{
    int64_t integer = (int64_t)cursor_u64(&rows->cursor);

    return CLAMP(integer, 0, (INT64_C(1) << 62) - 1);
}

uint64_t fleet_add_name(struct fleet *fleet, const char *text, size_t size)
{
    struct store_reader *reader = fleet->reader;
    uint64_t id = size ? XXH3_64bits(text, size) : 0;

    if (!id || g_hash_table_contains(reader->names, (void *)id))
        return id;
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)size);
    struct known_name *name = g_new0(struct known_name, 1);

    name->text = g_string_chunk_insert(reader->strings, valid);
    store_reader_charge(reader, NAME_BYTES + size);
    g_hash_table_insert(reader->names, (void *)id, name);
    return id;
}

uint64_t fleet_name(struct fleet_rows *rows)
{
    uint64_t size = cursor_varint(&rows->cursor);
    const uint8_t *bytes = cursor_bytes(&rows->cursor, size);

    return bytes ? fleet_add_name(rows->fleet, (const char *)bytes, size) : 0;
}

const char *fleet_text(struct fleet_rows *rows)
{
    return reader_name(rows->fleet->reader, fleet_name(rows))->text;
}
