/* The budget for new stacks, and the choice of those that are stored: see thinning.h. */
#include "store/write/thinning.h"

#include <math.h>

#include "base/clock.h"
#include "profile/profile.h"

/* New stacks may take an eighth of the store in an hour. In 2 GiB that is enough for compilers on
 * 16 busy cores, and the hour of detail that expiry always keeps cannot crowd out the hours. */
#define REFILL_NS (8 * NS_PER_HOUR)
#define MIN_BYTES_PER_SECOND 256
/* A group's rate of new stacks is an average over about this time. */
#define MEMORY_NS (10 * NS_PER_SECOND)
/* An older stack says too little about what a thread does now. */
#define LENDING_NS NS_PER_MINUTE
/* With half of the budget left, a group may store 2^12 new stacks in MEMORY_NS; with none, one. */
#define QUOTA_BITS 12
#define MAX_GROUPS (1 << 14)

struct group {
    double count; /* of new stacks, and their amount; both decay */
    double amount;
    int64_t seen_ns;
    uint64_t lent_stack;
    int64_t lent_since_ns;
    uint64_t lent_count; /* all that has been stored with that stack since */
    uint64_t lent_amount;
};

void thinning_init(struct thinning *thinning, struct dictionary *dictionary)
{
    *thinning = (struct thinning){
        .dictionary = dictionary,
        .groups = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .random = g_rand_new_with_seed(1),
    };
}

void thinning_clear(struct thinning *thinning)
{
    g_clear_pointer(&thinning->groups, g_hash_table_unref);
    g_clear_pointer(&thinning->random, g_rand_free);
}

void thinning_forget(struct thinning *thinning)
{
    g_hash_table_remove_all(thinning->groups);
    thinning->earned_bytes = thinning->burst_bytes + (double)thinning->dictionary->added_bytes;
}

static double budget_bytes(const struct thinning *thinning)
{
    return thinning->earned_bytes - (double)thinning->dictionary->added_bytes;
}

void thinning_refill(struct thinning *thinning, const struct store_file *file, uint64_t spare_bytes,
                     int64_t now_ns)
{
    double bytes_per_ns =
        MAX((double)file->database_bytes / REFILL_NS, (double)MIN_BYTES_PER_SECOND / NS_PER_SECOND);
    double budget = budget_bytes(thinning);
    bool is_first = thinning->burst_bytes == 0;

    /* A whole burst fits in the room that expiry keeps free. */
    thinning->burst_bytes = (double)store_file_margin(file) / 2;
    budget += bytes_per_ns * (double)MAX(now_ns - thinning->earned_ns, 0);
    budget = MIN(budget, thinning->burst_bytes);
    if (spare_bytes || is_first)
        budget = thinning->burst_bytes + (double)spare_bytes;
    thinning->earned_bytes = budget + (double)thinning->dictionary->added_bytes;
    thinning->earned_ns = now_ns;
}

/* 1 or more while there is plenty of room, in the budget and in the write queue; 0 or less when
 * either has none. */
static double room_level(const struct thinning *thinning)
{
    const struct dictionary *dictionary = thinning->dictionary;
    /* A chain is one change, but each of its nodes takes memory until it is written. */
    uint64_t nodes = dictionary->last_ids[TABLE_STACKS] - dictionary->last_written_stack;
    double queued = (double)MAX(dictionary->write_queue->len, nodes) / WRITE_QUEUE_MAX_CHANGES;

    return MIN(2 * budget_bytes(thinning) / thinning->burst_bytes, 4 * (0.95 - queued));
}

static struct group *count_in_group(struct thinning *thinning,
                                    const struct thinning_request *request)
{
    struct group *group = g_hash_table_lookup(thinning->groups, (void *)request->group);

    if (!group) {
        if (g_hash_table_size(thinning->groups) >= MAX_GROUPS)
            g_hash_table_remove_all(thinning->groups);
        group = g_new0(struct group, 1);
        g_hash_table_insert(thinning->groups, (void *)request->group, group);
    }
    double decay = exp(-(double)MAX(request->time_ns - group->seen_ns, 0) / MEMORY_NS);

    group->seen_ns = request->time_ns;
    group->count = group->count * decay + 1;
    group->amount = group->amount * decay + (double)request->amount;
    if (ABS(request->time_ns - group->lent_since_ns) > LENDING_NS)
        group->lent_stack = 0;
    return group;
}

/* The choice never depends on the stack itself, which would favour short or familiar ones. */
static uint64_t choose(struct thinning *thinning, const struct thinning_request *request,
                       double level)
{
    struct group *group = count_in_group(thinning, request);
    double amount = (double)request->amount;
    double threshold = group->amount / exp2(QUOTA_BITS * level);

    if (level > 0 &&
        (!group->lent_stack || g_rand_double(thinning->random) * threshold <= amount)) {
        uint64_t stack = dictionary_stack(thinning->dictionary, request->stack);

        /* A sample that was sure to be chosen for its weight does not stand for lighter ones. */
        if (amount <= MAX(threshold, 2 * group->amount / group->count)) {
            group->lent_stack = stack;
            group->lent_since_ns = request->time_ns;
            group->lent_count = request->count;
            group->lent_amount = request->amount;
        }
        return stack;
    }
    group->lent_count += request->count;
    group->lent_amount += request->amount;
    /* One stack stands for a run of samples of weight W, which adds W^2 to the variance. That is
     * the sum of each sample's weight times twice the weight of the run so far. */
    if (request->row && group->lent_stack) {
        request->row->cells[SAMPLE_COUNT_STEP] = 2 * group->lent_count;
        request->row->cells[SAMPLE_AMOUNT_STEP] = 2 * group->lent_amount;
    }
    thinning->thinned++;
    thinning->last_thinned_ns = request->time_ns;
    return group->lent_stack ?: dictionary_marker(thinning->dictionary, FRAME_NAME_NOT_KEPT);
}

uint64_t thinning_stack(struct thinning *thinning, const struct thinning_request *request,
                        bool *is_thinned)
{
    double level = room_level(thinning);
    uint64_t thinned = thinning->thinned;

    if (level >= 1 || !request->stack->depth)
        return dictionary_stack(thinning->dictionary, request->stack);
    uint64_t stack = dictionary_known_stack(thinning->dictionary, request->stack)
                         ?: choose(thinning, request, level);

    *is_thinned |= thinning->thinned != thinned;
    return stack;
}

void thinning_mark(const struct thinning *thinning, struct gc_bitmap *bitmap)
{
    GHashTableIter iterator;
    void *group;

    g_hash_table_iter_init(&iterator, thinning->groups);
    while (g_hash_table_iter_next(&iterator, NULL, &group))
        gc_bitmap_set(bitmap, TABLE_STACKS, ((const struct group *)group)->lent_stack);
}
