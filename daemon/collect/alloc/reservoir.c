/* Keeps two generations of samples. A new window, or a full generation, drops the older one. */
#include "collect/alloc/reservoir.h"

#include "profile/frame_pool.h"

enum {
    MAX_SHARES = 48
};

struct kept {
    struct store_thread thread;
    const struct frame **frames;
    size_t depth;
    uint64_t bytes;
    uint64_t count;
};

struct generation {
    uint32_t window;
    GArray *samples;
    struct frame_pool *frames;
};

struct reservoir {
    struct generation newer;
    struct generation older;
    size_t generation_samples;
};

static void kept_clear(void *data)
{
    struct kept *kept = data;

    g_free((char *)kept->thread.name);
    g_free(kept->frames);
}

static struct generation generation_new(uint32_t window)
{
    struct generation generation = {
        .window = window,
        .samples = g_array_new(false, false, sizeof(struct kept)),
        .frames = frame_pool_new(),
    };

    g_array_set_clear_func(generation.samples, kept_clear);
    return generation;
}

static void generation_clear(struct generation *generation)
{
    g_array_unref(generation->samples);
    frame_pool_free(generation->frames);
}

struct reservoir *reservoir_new(size_t generation_samples)
{
    struct reservoir *reservoir = g_new(struct reservoir, 1);

    *reservoir = (struct reservoir){generation_new(0), generation_new(0), generation_samples};
    return reservoir;
}

void reservoir_free(struct reservoir *reservoir)
{
    generation_clear(&reservoir->newer);
    generation_clear(&reservoir->older);
    g_free(reservoir);
}

void reservoir_add(struct reservoir *reservoir, const struct store_sample *sample, uint32_t window)
{
    struct kept kept = {sample->thread, g_new(const struct frame *, sample->stack.depth),
                        sample->stack.depth, sample->amount, sample->count};

    if (window > reservoir->newer.window ||
        reservoir->newer.samples->len == reservoir->generation_samples) {
        generation_clear(&reservoir->older);
        reservoir->older = reservoir->newer;
        reservoir->newer = generation_new(MAX(window, reservoir->older.window));
    }
    kept.thread.name = g_strdup(sample->thread.name);
    for (size_t i = 0; i < kept.depth; i++)
        kept.frames[i] = frame_pool_keep(reservoir->newer.frames, sample->stack.frames[i], window);
    g_array_append_val(reservoir->newer.samples, kept);
}

uint64_t reservoir_round(double count)
{
    return (uint64_t)(count + g_random_double());
}

/* Whether the names differ only by their numbers. */
static bool is_same_pool(const char *left, const char *right)
{
    for (;; left++, right++) {
        left += strspn(left, "0123456789");
        right += strspn(right, "0123456789");
        if (*left != *right || !*left)
            return *left == *right;
    }
}

static bool is_like(const struct store_thread *thread, const struct store_thread *wanted)
{
    if (wanted->tid)
        return thread->tid == wanted->tid;
    return !wanted->name || is_same_pool(thread->name, wanted->name);
}

/* Returns their bytes. */
static uint64_t gather(const struct generation *generation, struct store_thread wanted,
                       GPtrArray *chosen)
{
    uint64_t bytes = 0;

    for (guint i = 0; i < generation->samples->len; i++) {
        struct kept *kept = &g_array_index(generation->samples, struct kept, i);

        if (is_like(&kept->thread, &wanted)) {
            g_ptr_array_add(chosen, kept);
            bytes += kept->bytes;
        }
    }
    return bytes;
}

static uint64_t choose(const struct reservoir *reservoir, struct store_thread wanted,
                       GPtrArray *chosen)
{
    uint64_t bytes = gather(&reservoir->newer, wanted, chosen);

    return bytes + (chosen->len < MAX_SHARES ? gather(&reservoir->older, wanted, chosen) : 0);
}

/* Systematic sampling by bytes: the amount is cut into equal shares, which go to the samples at
 * evenly spaced points of their running total. */
bool reservoir_share_out(const struct reservoir *reservoir, const struct store_sample *pattern,
                         struct store_writer *writer)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    uint64_t bytes = choose(reservoir, pattern->thread, chosen);

    /* A short window sees few of a pool's threads. */
    if (!chosen->len && pattern->thread.tid)
        bytes = choose(reservoir, (struct store_thread){.name = pattern->thread.name}, chosen);

    double reached = g_random_double();
    uint64_t given = 0;

    for (guint i = 0; i < chosen->len; i++) {
        const struct kept *kept = chosen->pdata[i];
        struct store_sample sample = *pattern;

        reached += (double)MAX_SHARES * kept->bytes / bytes;

        uint64_t points = i + 1 == chosen->len ? MAX_SHARES : MIN((uint64_t)reached, MAX_SHARES);

        sample.amount = pattern->amount * points / MAX_SHARES - given;
        if (!sample.amount)
            continue;
        given += sample.amount;
        if (!pattern->thread.tid || pattern->thread.tid == kept->thread.tid)
            sample.thread = kept->thread;
        sample.stack = (struct store_stack){kept->frames, kept->depth};
        sample.count = reservoir_round((double)sample.amount * kept->count / kept->bytes);
        store_writer_sample(writer, &sample);
    }
    return chosen->len > 0;
}
