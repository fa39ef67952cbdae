/* The folding of fold.h. A stack's ID is above its parent's, so taking the highest ID first meets
 * every stack after all of its callees. */
#include "store/fold.h"

#include "store/reader.h"
#include "store/tally.h"

enum {
    STEP_ROWS = 1000,
    MIN_ROWS_EACH = 4,
};

struct process_total {
    size_t rows;
    uint64_t count;
    uint64_t amount;
};

struct fold {
    const struct series *series;
    GHashTableIter input;
    bool has_input;
    GHashTable *totals; /* struct process_total, by process */
    size_t rows_each;
    GTree *rare; /* struct tally_entry, by stack and then by all keys */
    GHashTable *output;
};

/* A series that is folded has two values: a count, then an amount. */
static uint64_t count_of(const struct fold *fold, const struct row *row)
{
    return row->cells[fold->series->keys];
}

static uint64_t amount_of(const struct fold *fold, const struct row *row)
{
    return row->cells[fold->series->keys + 1];
}

static int compare_by_stack(const void *a, const void *b, void *unused)
{
    const struct tally_entry *left = a;
    const struct tally_entry *right = b;

    if (left->row.cells[SAMPLE_STACK] != right->row.cells[SAMPLE_STACK])
        return left->row.cells[SAMPLE_STACK] < right->row.cells[SAMPLE_STACK] ? -1 : 1;
    return tally_compare(left, right);
}

static void add_to_total(void *key, void *value, void *context)
{
    struct fold *fold = context;
    const struct row *row = &((struct tally_entry *)key)->row;
    void *process = (void *)row->cells[CELL_PROCESS];
    struct process_total *total = g_hash_table_lookup(fold->totals, process);

    if (!total) {
        total = g_new0(struct process_total, 1);
        g_hash_table_insert(fold->totals, process, total);
    }
    total->rows++;
    total->count += count_of(fold, row);
    total->amount += amount_of(fold, row);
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

struct fold *fold_new(GHashTable *tally, const struct series *series, size_t max_rows)
{
    if (!max_rows || g_hash_table_size(tally) <= max_rows)
        return NULL;
    struct fold *fold = g_new(struct fold, 1);

    *fold = (struct fold){
        .series = series,
        .has_input = true,
        .totals = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .rare = g_tree_new_full(compare_by_stack, NULL, g_free, NULL),
        .output = tally_new(),
    };
    g_hash_table_foreach(tally, add_to_total, fold);
    fold->rows_each = share_out(fold->totals, max_rows);
    g_hash_table_iter_init(&fold->input, tally);
    return fold;
}

void fold_free(struct fold *fold)
{
    g_hash_table_unref(fold->totals);
    g_tree_unref(fold->rare);
    g_clear_pointer(&fold->output, g_hash_table_unref);
    g_free(fold);
}

static bool is_rare(const struct fold *fold, const struct row *row)
{
    const struct process_total *total =
        g_hash_table_lookup(fold->totals, (void *)row->cells[CELL_PROCESS]);

    return total->rows > fold->rows_each && count_of(fold, row) <= total->count / fold->rows_each &&
           amount_of(fold, row) <= total->amount / fold->rows_each;
}

static void enqueue(struct fold *fold, struct tally_entry *entry)
{
    struct tally_entry *twin = g_tree_lookup(fold->rare, entry);

    if (twin) {
        row_merge(fold->series, &twin->row, &entry->row);
        g_free(entry);
    } else {
        g_tree_insert(fold->rare, entry, entry);
    }
}

static void sort_input(struct fold *fold, struct dictionary *dictionary)
{
    void *key;

    fold->has_input = g_hash_table_iter_next(&fold->input, &key, NULL);
    if (!fold->has_input)
        return;
    struct tally_entry *entry = key;

    g_hash_table_iter_steal(&fold->input);
    if (!is_rare(fold, &entry->row)) {
        g_hash_table_add(fold->output, entry);
        return;
    }
    if (fold->series == &series_table[SERIES_WAKEUPS])
        entry->row.cells[WAKEUP_WAKER_STACK] = dictionary_marker(dictionary, 0, STORE_RARE_NAME);
    enqueue(fold, entry);
}

static void move_deepest(struct fold *fold, struct dictionary *dictionary)
{
    struct tally_entry *entry = g_tree_node_key(g_tree_node_last(fold->rare));
    uint64_t *stack = &entry->row.cells[SAMPLE_STACK];
    uint64_t parent = 0;

    g_tree_steal(fold->rare, entry);
    if (is_rare(fold, &entry->row))
        parent =
            sql_run(dictionary->sql, "SELECT parent FROM stacks WHERE id = ?", SQL_VALUES(*stack));
    /* The outermost frame stays: it says whether the stack is complete. */
    if (parent && parent < *stack) {
        *stack = parent;
        enqueue(fold, entry);
        return;
    }
    if (*stack && *stack != dictionary_marker(dictionary, 0, STORE_RARE_NAME))
        *stack = dictionary_marker(dictionary, *stack, STORE_RARE_NAME);
    tally_add(fold->output, fold->series, &entry->row);
    g_free(entry);
}

GHashTable *fold_step(struct fold *fold, struct dictionary *dictionary)
{
    /* One lock for all the look-ups. */
    sql_run(dictionary->sql, "BEGIN", SQL_NO_VALUES);
    for (int i = 0; i < STEP_ROWS; i++) {
        if (fold->has_input)
            sort_input(fold, dictionary);
        else if (g_tree_nnodes(fold->rare))
            move_deepest(fold, dictionary);
    }
    sql_run(dictionary->sql, "COMMIT", SQL_NO_VALUES);
    return fold->has_input || g_tree_nnodes(fold->rare) ? NULL : g_steal_pointer(&fold->output);
}
