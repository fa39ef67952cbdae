/* The resampling of downsample.h, as several passes over the rows. */
#include "store/upkeep/downsample.h"

#include <math.h>
#include <xxhash.h>

#include "store/series/aggregate.h"

enum {
    STEP_ROWS = 8192,
    BISECTIONS = 40,
};

enum measure_id {
    COUNT,
    AMOUNT,
    MEASURES
};

/* Each heavy row that is found leaves fewer draws for less weight, which moves the threshold. Any
 * threshold is unbiased, so a few passes are enough. */
enum pass {
    PASS_GROUP,
    PASS_FIRST_WEIGHING,
    PASS_LAST_WEIGHING = PASS_FIRST_WEIGHING + 3,
    PASS_DRAW,
    PASS_DONE
};

struct process_share {
    size_t rows;
    uint64_t totals[MEASURES];
    double allowed_rows;
    double threshold; /* the size from which a row is heavy; 0 if all are kept */
    size_t heavy_rows;
    double light_size;
};

/* The progress of drawing one measure in one stratum. */
struct draw {
    uint64_t total; /* of the light rows */
    uint64_t passed;
    uint64_t next_step;
};

struct stratum {
    struct process_share *process;
    uint64_t seed;
    size_t light_rows;
    double light_size;
    struct draw draws[MEASURES];
};

struct member {
    const struct row *row;
    struct stratum *stratum;
};

struct downsample {
    const struct series *series;
    size_t max_rows;
    uint64_t seed;
    GHashTableIter input;
    GHashTable *processes; /* struct process_share, by ID */
    GHashTable *strata;    /* struct stratum, by the hash of its keys */
    struct member *members;
    size_t member_count;
    enum pass pass;
    size_t next_member;
    uint64_t totals[MEASURES];
    GHashTable *output;
};

struct downsample *downsample_new(GHashTable *aggregate, const struct series *series,
                                  size_t max_rows, uint64_t seed)
{
    size_t rows = g_hash_table_size(aggregate);

    if (!max_rows || rows <= max_rows)
        return NULL;
    struct downsample *downsample = g_new(struct downsample, 1);

    *downsample = (struct downsample){
        .series = series,
        .max_rows = max_rows,
        .seed = seed,
        .processes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .strata = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .members = g_new(struct member, rows),
        .member_count = rows,
        .output = aggregate_new(),
    };
    g_hash_table_iter_init(&downsample->input, aggregate);
    return downsample;
}

void downsample_free(struct downsample *downsample)
{
    g_hash_table_unref(downsample->processes);
    g_hash_table_unref(downsample->strata);
    g_free(downsample->members);
    g_clear_pointer(&downsample->output, g_hash_table_unref);
    g_free(downsample);
}

static void *find_or_add(GHashTable *table, uint64_t key, size_t bytes)
{
    void *value = g_hash_table_lookup(table, (void *)key);

    if (!value) {
        value = g_malloc0(bytes);
        g_hash_table_insert(table, (void *)key, value);
    }
    return value;
}

static void group(struct downsample *downsample, struct member *member)
{
    const struct series *series = downsample->series;
    uint64_t keys[ROW_CELLS];
    void *entry;

    g_hash_table_iter_next(&downsample->input, &entry, NULL);
    const struct row *row = &((struct aggregate_entry *)entry)->row;

    for (unsigned i = 0; i < series->keys; i++)
        keys[i] = series->columns[i].role == ROLE_STACK ? 0 : row->cells[i];
    uint64_t hash = XXH3_64bits_withSeed(keys, series->keys * sizeof(*keys), downsample->seed);
    struct stratum *stratum = find_or_add(downsample->strata, hash, sizeof(*stratum));

    if (!stratum->process)
        stratum->process = find_or_add(downsample->processes, row->cells[CELL_PROCESS],
                                       sizeof(struct process_share));
    stratum->seed = hash;
    stratum->process->rows++;
    for (int measure = 0; measure < MEASURES; measure++) {
        stratum->process->totals[measure] += row->cells[series->keys + measure];
        downsample->totals[measure] += row->cells[series->keys + measure];
    }
    *member = (struct member){row, stratum};
}

/* The larger of a part's shares in the count and in the amount. */
static double size_of(const uint64_t part[MEASURES], const uint64_t whole[MEASURES])
{
    return fmax((double)part[COUNT] / (double)MAX(whole[COUNT], 1),
                (double)part[AMOUNT] / (double)MAX(whole[AMOUNT], 1));
}

/* Allows each process `equal` rows, or `by_weight` times its size if that is more. Returns the rows
 * that all would then have. */
static double allow_rows(struct downsample *downsample, GList *processes, double equal,
                         double by_weight)
{
    double rows = 0;

    for (GList *link = processes; link; link = link->next) {
        struct process_share *process = link->data;

        process->allowed_rows =
            fmax(equal, by_weight * size_of(process->totals, downsample->totals));
        rows += fmin(process->allowed_rows, (double)process->rows);
    }
    return rows;
}

static void share_rows(struct downsample *downsample)
{
    g_autoptr(GList) processes = g_hash_table_get_values(downsample->processes);
    double max_rows = (double)downsample->max_rows;
    double equal = 1;
    double by_weight = 0;

    for (size_t add = downsample->max_rows / 2; add; add /= 2)
        if (allow_rows(downsample, processes, equal + (double)add, 0) <= max_rows / 2)
            equal += (double)add;
    for (int bit = BISECTIONS; bit-- > 0;)
        if (allow_rows(downsample, processes, equal, by_weight + ldexp(1, bit)) <= max_rows)
            by_weight += ldexp(1, bit);
    /* Where processes outnumber the rows, the busy ones must still get their half. */
    allow_rows(downsample, processes, equal, fmax(by_weight, max_rows / 2));
    for (GList *link = processes; link; link = link->next) {
        struct process_share *process = link->data;

        if ((double)process->rows > process->allowed_rows)
            process->threshold = 1 / process->allowed_rows;
    }
}

static double row_size(const struct downsample *downsample, const struct member *member)
{
    return size_of(member->row->cells + downsample->series->keys, member->stratum->process->totals);
}

static void weigh(struct downsample *downsample, const struct member *member)
{
    struct stratum *stratum = member->stratum;
    double size = row_size(downsample, member);

    if (size >= stratum->process->threshold) {
        stratum->process->heavy_rows++;
        return;
    }
    stratum->process->light_size += size;
    if (downsample->pass != PASS_LAST_WEIGHING)
        return;
    stratum->light_rows++;
    stratum->light_size += size;
    for (int measure = 0; measure < MEASURES; measure++)
        stratum->draws[measure].total += member->row->cells[downsample->series->keys + measure];
}

static void move_threshold(void *key, void *value, void *unused)
{
    struct process_share *process = value;

    if (process->threshold > 0)
        process->threshold =
            process->light_size / fmax(process->allowed_rows - (double)process->heavy_rows, 1);
    process->heavy_rows = 0;
    process->light_size = 0;
}

static uint64_t scale(uint64_t value, uint64_t numerator, uint64_t denominator)
{
    return (unsigned __int128)value * numerator / denominator;
}

/* Where a step starts in a measure. Steps hold whole counts, so that a CPU sample's amount stays
 * its count times the period. */
static uint64_t step_start(const struct stratum *stratum, enum measure_id measure, uint64_t step,
                           uint64_t steps)
{
    uint64_t units = MAX(stratum->draws[COUNT].total, steps);

    return scale(stratum->draws[measure].total, scale(units, step, steps), units);
}

/* Moves past a row's `value`. Returns the weight of the steps whose points lie in it, and sets
 * `*widest` to the widest of them. */
static uint64_t draw_points(struct stratum *stratum, enum measure_id measure, uint64_t steps,
                            uint64_t value, uint64_t *widest)
{
    struct draw *draw = &stratum->draws[measure];
    uint64_t drawn = 0;

    draw->passed += value;
    for (; value && draw->next_step < steps; draw->next_step++) {
        uint64_t start = step_start(stratum, measure, draw->next_step, steps);
        uint64_t width = step_start(stratum, measure, draw->next_step + 1, steps) - start;
        uint64_t random = XXH3_64bits_withSeed(&draw->next_step, sizeof(uint64_t), stratum->seed);

        if (width && start + scale(width, random >> 1, UINT64_C(1) << 63) >= draw->passed)
            break;
        drawn += width;
        *widest = MAX(*widest, width);
    }
    return drawn;
}

static void draw_row(struct downsample *downsample, const struct member *member)
{
    const struct series *series = downsample->series;
    struct stratum *stratum = member->stratum;
    double threshold = stratum->process->threshold;
    uint64_t steps = threshold > 0 ? (uint64_t)fmax(round(stratum->light_size / threshold), 1) : 0;
    struct row row;

    if (row_size(downsample, member) >= threshold || stratum->light_rows <= steps) {
        aggregate_add(downsample->output, series, member->row);
        return;
    }
    memcpy(&row, member->row, series_row_bytes(series));
    uint64_t *values = row.cells + series->keys;

    for (int measure = 0; measure < MEASURES; measure++) {
        uint64_t widest = 0;

        values[measure] = draw_points(stratum, measure, steps, values[measure], &widest);
        /* An hour draws from minutes that were drawn themselves, and the variances add up. */
        if (series_has_steps(series))
            row.cells[SAMPLE_COUNT_STEP + measure] += widest;
    }
    if (values[COUNT] || values[AMOUNT])
        aggregate_add(downsample->output, series, &row);
}

static void end_pass(struct downsample *downsample)
{
    if (downsample->pass == PASS_GROUP)
        share_rows(downsample);
    else if (downsample->pass < PASS_LAST_WEIGHING)
        g_hash_table_foreach(downsample->processes, move_threshold, NULL);
    downsample->pass++;
    downsample->next_member = 0;
}

GHashTable *downsample_step(struct downsample *downsample)
{
    size_t end = MIN(downsample->next_member + STEP_ROWS, downsample->member_count);

    for (; downsample->next_member < end; downsample->next_member++) {
        struct member *member = &downsample->members[downsample->next_member];

        if (downsample->pass == PASS_GROUP)
            group(downsample, member);
        else if (downsample->pass == PASS_DRAW)
            draw_row(downsample, member);
        else
            weigh(downsample, member);
    }
    if (end == downsample->member_count)
        end_pass(downsample);
    return downsample->pass == PASS_DONE ? g_steal_pointer(&downsample->output) : NULL;
}
