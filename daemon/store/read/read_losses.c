/* Adds up the rows of SERIES_LOSSES for the subjects that an answer is made of. */
#include "store/read/read_losses.h"

#include <math.h>

#include "store/read/select.h"
#include "store/read/stand_in.h"
#include "store/series/losses.h"

/* Counts are fractions, because a row that the range cuts must not be rounded away. */
struct counts {
    double kept;
    double lost;
    double thinned;
    double pending;
};

struct search {
    struct store_reader *reader;
    const struct selection *selection;
    unsigned series; /* a mask of those whose losses count */
    struct counts slice[SERIES_COUNT];
    GHashTable *by_name; /* double */
    GArray *lossy;
    store_loss_visitor *visit; /* these two for store_read_losses() */
    void *context;
};

static unsigned series_behind(const struct store_query *query)
{
    unsigned sources = query->sources ?: STORE_FROM_SAMPLES;
    unsigned series = 0;

    if (sources & STORE_FROM_SAMPLES)
        series |= series_of_kinds(1U << query->selection->kind);
    /* Wake-ups and delays both come with the samples of waits. */
    if (sources & (STORE_FROM_WAITS | STORE_FROM_WAKERS | STORE_FROM_DELAYS))
        series |= 1U << SERIES_OFFCPU;
    if (sources & STORE_FROM_WAKERS)
        series |= 1U << SERIES_WAKEUPS;
    if (sources & STORE_FROM_DELAYS)
        series |= 1U << SERIES_DELAYS;
    if (sources & STORE_FROM_COUNTERS)
        series |= 1U << SERIES_COUNTERS;
    return series;
}

/* Returns the series that a name is about, or SERIES_COUNT. */
static enum series_id series_of(const char *name)
{
    enum series_id id = 0;

    while (id < SERIES_COUNT && !(loss_subject(id) && loss_is_of(name, loss_subject(id))))
        id++;
    return id;
}

static double part_in_range(const struct row *row, const struct selection *selection)
{
    int64_t inside_ns = MIN(row->to_ns, selection->to_ns) - MAX(row->from_ns, selection->from_ns);

    if (row->from_ns == row->to_ns)
        return row->from_ns >= selection->from_ns && row->from_ns < selection->to_ns;
    return (double)MAX(inside_ns, 0) / (double)(row->to_ns - row->from_ns);
}

static void count_by_name(struct search *search, const char *name, double count)
{
    double *sum = g_hash_table_lookup(search->by_name, name);

    if (!sum)
        g_hash_table_insert(search->by_name, (void *)name, sum = g_new0(double, 1));
    *sum += count;
}

static void count_row(void *context, struct row *row)
{
    struct search *search = context;
    const char *name = reader_name(search->reader, row->cells[CELL_NAME])->text;
    bool is_thinned = g_str_has_prefix(name, LOSS_THINNED_PREFIX);
    bool is_pending = g_str_has_prefix(name, LOSS_PENDING_PREFIX);
    enum series_id id = series_of(is_thinned || is_pending ? strchr(name, '_') + 1 : name);
    double part = part_in_range(row, search->selection);
    double lost = part * (double)row->cells[LOSS_LOST];

    if (lost > 0 && (id == SERIES_COUNT || search->series & 1U << id))
        count_by_name(search, name, lost);
    if (id == SERIES_COUNT)
        return;
    struct counts *counts = &search->slice[id];

    counts->kept += part * (double)row->cells[LOSS_KEPT];
    if (is_thinned)
        counts->thinned += lost;
    else if (is_pending)
        counts->pending += lost;
    else
        counts->lost += lost;
}

static void note_span(void *context, struct row *row)
{
    struct search *search = context;
    enum series_id id = series_of(reader_name(search->reader, row->cells[CELL_NAME])->text);
    struct store_span span = {MAX(row->from_ns, search->selection->from_ns),
                              MIN(MAX(row->to_ns, row->from_ns + 1), search->selection->to_ns)};

    if (row->cells[LOSS_LOST] && id < SERIES_COUNT && search->series & 1U << id &&
        span.from_ns < span.to_ns)
        g_array_append_val(search->lossy, span);
}

static void scan_losses(struct search *search, const struct slice *slice,
                        void (*visit)(void *, struct row *))
{
    struct stand_in *stand_in = search->reader->stand_in;
    const struct scan scan = {&search->reader->sql, &search->reader->packer, SERIES_LOSSES,
                              .to_ns = INT64_MAX,   .visit = visit,          .context = search};

    if (stand_in)
        stand_in->scan(stand_in, &(struct store_query){search->selection}, &scan);
    else
        scan_slice(&scan, slice);
}

/* A minute only knows that something was lost in it. Its buckets know when. */
static void find_spans(struct search *search, const struct slice *slice)
{
    struct plan_request finest = {MAX(slice->from_ns, search->selection->from_ns),
                                  MIN(slice->to_ns, search->selection->to_ns), .step_ns = 1};
    g_autoptr(GArray) parts = slices_plan(&search->reader->sql, &finest);

    if (search->reader->stand_in)
        scan_losses(search, slice, note_span);
    for (guint i = 0; i < parts->len; i++)
        scan_losses(search, &g_array_index(parts, struct slice, i), note_span);
}

static void count_one(void *count, struct row *row)
{
    ++*(double *)count;
}

static void count_tasks(void *count, struct row *row)
{
    *(double *)count += (double)row->cells[SAMPLE_COUNT];
}

/* The stored count of kept samples is for a whole bucket, and losses seldom last that long. */
static double count_samples(struct search *search, const struct slice *bucket, enum series_id id)
{
    double count = 0;

    scan_slice(
        &(struct scan){&search->reader->sql, &search->reader->packer, id,
                       .from_ns = search->selection->from_ns, .to_ns = search->selection->to_ns,
                       .visit = id == SERIES_TASKS ? count_tasks : count_one, .context = &count},
        bucket);
    return count;
}

static void add_counts(struct counts *sum, const struct counts *term)
{
    sum->kept += term->kept;
    sum->lost += term->lost;
    sum->thinned += term->thinned;
    sum->pending += term->pending;
}

static void add_slice(struct search *search, const struct slice *slice, struct counts *sums)
{
    bool is_cut_bucket =
        slice->tier == SLICE_BUCKET &&
        (slice->from_ns < search->selection->from_ns || slice->to_ns > search->selection->to_ns);
    bool has_losses = false;

    memset(search->slice, 0, sizeof(search->slice));
    scan_losses(search, slice, count_row);
    /* Format 1 counted only samples as kept. The other subjects rise and fall with the waits. */
    bool counts_all = search->slice[SERIES_COUNTERS].kept > 0;

    for (enum series_id id = 0; id < SERIES_COUNT; id++) {
        struct counts *counts = &search->slice[id];

        if (!(search->series & 1U << id))
            continue;
        /* After a crash, or in a snapshot, what was pending will never come. */
        if (slice->sealed) {
            counts->lost += counts->pending;
            counts->pending = 0;
        }
        if (series_table[id].kind && is_cut_bucket &&
            counts->lost + counts->thinned + counts->pending > 0)
            counts->kept = count_samples(search, slice, id);
        else if (!series_table[id].kind && !counts_all && counts->kept == 0)
            counts->kept = search->slice[SERIES_OFFCPU].kept;
        has_losses |= counts->lost > 0;
        add_counts(&sums[id], counts);
    }
    if (has_losses)
        find_spans(search, slice);
}

static void take_if_worse(struct store_coverage *coverage, const struct counts *counts)
{
    double all = counts->kept + counts->lost + counts->pending;

    if (all > 0) {
        coverage->lost_share = MAX(coverage->lost_share, counts->lost / all);
        coverage->pending_share = MAX(coverage->pending_share, counts->pending / all);
    }
    if (counts->thinned > 0)
        coverage->thinned_share =
            MAX(coverage->thinned_share, counts->thinned / MAX(counts->kept, counts->thinned));
}

static int compare_losses(const void *a, const void *b)
{
    return strcmp(((const struct store_loss *)a)->name, ((const struct store_loss *)b)->name);
}

static void list_losses(GHashTable *by_name, GArray *losses)
{
    GHashTableIter iterator;
    void *name;
    void *count;

    g_hash_table_iter_init(&iterator, by_name);
    while (g_hash_table_iter_next(&iterator, &name, &count)) {
        struct store_loss loss = {name, MAX(llround(*(double *)count), 1)};

        g_array_append_val(losses, loss);
    }
    g_array_sort(losses, compare_losses);
}

void reader_find_losses(struct store_reader *reader, const struct store_query *query,
                        const GArray *plan, struct store_coverage *coverage, GArray *lossy)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    struct search search = {reader, query->selection, series_behind(query), .by_name = by_name,
                            .lossy = lossy};
    struct counts sums[SERIES_COUNT] = {0};
    struct counts samples = {0};

    if (reader->stand_in)
        add_slice(&search, &(struct slice){.tier = SLICE_HOUR, .sealed = true}, sums);
    for (guint i = 0; i < plan->len; i++)
        add_slice(&search, &g_array_index(plan, struct slice, i), sums);
    /* Samples of several kinds add up to one profile. Other records each stand alone. */
    for (enum series_id id = 0; id < SERIES_COUNT; id++) {
        if (!series_table[id].kind)
            take_if_worse(coverage, &sums[id]);
        else
            add_counts(&samples, &sums[id]);
    }
    take_if_worse(coverage, &samples);
    list_losses(by_name, coverage->losses);
}

static void pass_row(void *context, struct row *row)
{
    const struct search *search = context;

    search->visit(search->context, reader_name(search->reader, row->cells[CELL_NAME])->text,
                  row->cells[LOSS_LOST], row->cells[LOSS_KEPT]);
}

int store_read_losses(struct store_reader *reader, const struct store_query *query,
                      store_loss_visitor *visit, void *context, struct error *error)
{
    g_autoptr(GArray) plan = reader_plan(reader, query, false);
    struct search search = {reader, query->selection, .visit = visit, .context = context};

    for (guint i = 0; i < plan->len; i++)
        scan_losses(&search, &g_array_index(plan, struct slice, i), pass_row);
    return sql_status(&reader->sql, error);
}
