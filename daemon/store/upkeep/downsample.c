/* The folding of downsample.h. A stack's ID is above its parent's, so taking the highest ID first
 * meets every stack after all of its callees. */
#include "store/upkeep/downsample.h"

#include "store/read/reader.h"
#include "store/series/aggregate.h"

enum {
    STEP_ROWS = 1000,
    MIN_ROWS_EACH = 4,
};

struct process_total {
    size_t rows;
    uint64_t count;
    uint64_t amount;
};

struct downsample {
    const struct series *series;
    GHashTableIter input;
    bool has_input;
    GHashTable *totals; /* struct process_total, by process */
    size_t rows_each;
    GTree *rare; /* struct aggregate_entry, by stack and then by all keys */
    GHashTable *output;
};

/* A series that is folded has two values: a count, then an amount. */
static uint64_t count_of(const struct downsample *downsample, const struct row *row)
{
    return row->cells[downsample->series->keys];
}

static uint64_t amount_of(const struct downsample *downsample, const struct row *row)
{
    return row->cells[downsample->series->keys + 1];
}

static int compare_by_stack(const void *a, const void *b, void *unused)
{
    const struct aggregate_entry *left = a;
    const struct aggregate_entry *right = b;

    if (left->row.cells[SAMPLE_STACK] != right->row.cells[SAMPLE_STACK])
        return left->row.cells[SAMPLE_STACK] < right->row.cells[SAMPLE_STACK] ? -1 : 1;
    return aggregate_compare(left, right);
}

static void add_to_total(void *key, void *value, void *context)
{
    struct downsample *downsample = context;
    const struct row *row = &((struct aggregate_entry *)key)->row;
    void *process = (void *)row->cells[CELL_PROCESS];
    struct process_total *total = g_hash_table_lookup(downsample->totals, process);

    if (!total) {
        total = g_new0(struct process_total, 1);
        g_hash_table_insert(downsample->totals, process, total);
    }
    total->rows++;
    total->count += count_of(downsample, row);
    total->amount += amount_of(downsample, row);
}

static int compare_sizes(const void *a, const void *b)
{
    const struct process_total *left = a;
    const struct process_total *right = b;

    return (left->rows > right->rows) - (left->rows < right->rows);
}

/* The most rows that each process may keep: what small ones leave goes to the others. */
static size_t share_out(GHashTable *totals, size_t rows)
{
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(totals), compare_sizes);
    size_t processes = g_hash_table_size(totals);

    for (GList *link = sorted; link->next; link = link->next) {
        const struct process_total *total = link->data;

        if (total->rows * processes > rows)
            break;
        rows -= total->rows;
        processes--;
    }
    return MAX(rows / processes, MIN_ROWS_EACH);
}

struct downsample *downsample_new(GHashTable *aggregate, const struct series *series,
                                  size_t max_rows)
{
    if (!max_rows || g_hash_table_size(aggregate) <= max_rows)
        return NULL;
    struct downsample *downsample = g_new(struct downsample, 1);

    *downsample = (struct downsample){
        .series = series,
        .has_input = true,
        .totals = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .rare = g_tree_new_full(compare_by_stack, NULL, g_free, NULL),
        .output = aggregate_new(),
    };
    g_hash_table_foreach(aggregate, add_to_total, downsample);
    downsample->rows_each = share_out(downsample->totals, max_rows);
    g_hash_table_iter_init(&downsample->input, aggregate);
    return downsample;
}

void downsample_free(struct downsample *downsample)
{
    g_hash_table_unref(downsample->totals);
    g_tree_unref(downsample->rare);
    g_clear_pointer(&downsample->output, g_hash_table_unref);
    g_free(downsample);
}

static bool is_rare(const struct downsample *downsample, const struct row *row)
{
    const struct process_total *total =
        g_hash_table_lookup(downsample->totals, (void *)row->cells[CELL_PROCESS]);

    return total->rows > downsample->rows_each &&
           count_of(downsample, row) <= total->count / downsample->rows_each &&
           amount_of(downsample, row) <= total->amount / downsample->rows_each;
}

static void enqueue(struct downsample *downsample, struct aggregate_entry *entry)
{
    struct aggregate_entry *twin = g_tree_lookup(downsample->rare, entry);

    if (twin) {
        row_merge(downsample->series, &twin->row, &entry->row);
        g_free(entry);
    } else {
        g_tree_insert(downsample->rare, entry, entry);
    }
}

static void sort_input(struct downsample *downsample, struct dictionary *dictionary)
{
    void *key;

    downsample->has_input = g_hash_table_iter_next(&downsample->input, &key, NULL);
    if (!downsample->has_input)
        return;
    struct aggregate_entry *entry = key;

    g_hash_table_iter_steal(&downsample->input);
    if (!is_rare(downsample, &entry->row)) {
        g_hash_table_add(downsample->output, entry);
        return;
    }
    if (downsample->series == &series_table[SERIES_WAKEUPS])
        entry->row.cells[WAKEUP_WAKER_STACK] = dictionary_marker(dictionary, 0, STORE_RARE_NAME);
    enqueue(downsample, entry);
}

static void move_deepest(struct downsample *downsample, struct dictionary *dictionary)
{
    struct aggregate_entry *entry = g_tree_node_key(g_tree_node_last(downsample->rare));
    uint64_t *stack = &entry->row.cells[SAMPLE_STACK];
    uint64_t parent = 0;

    g_tree_steal(downsample->rare, entry);
    if (is_rare(downsample, &entry->row))
        parent =
            sql_run(dictionary->sql, "SELECT parent FROM stacks WHERE id = ?", SQL_VALUES(*stack));
    /* The outermost frame stays: it says whether the stack is complete. */
    if (parent && parent < *stack) {
        *stack = parent;
        enqueue(downsample, entry);
        return;
    }
    if (*stack && *stack != dictionary_marker(dictionary, 0, STORE_RARE_NAME))
        *stack = dictionary_marker(dictionary, *stack, STORE_RARE_NAME);
    aggregate_add(downsample->output, downsample->series, &entry->row);
    g_free(entry);
}

GHashTable *downsample_step(struct downsample *downsample, struct dictionary *dictionary)
{
    /* One lock for all the look-ups. */
    sql_run(dictionary->sql, "BEGIN", SQL_NO_VALUES);
    for (int i = 0; i < STEP_ROWS; i++) {
        if (downsample->has_input)
            sort_input(downsample, dictionary);
        else if (g_tree_nnodes(downsample->rare))
            move_deepest(downsample, dictionary);
    }
    sql_run(dictionary->sql, "COMMIT", SQL_NO_VALUES);
    return downsample->has_input || g_tree_nnodes(downsample->rare)
               ? NULL
               : g_steal_pointer(&downsample->output);
}
