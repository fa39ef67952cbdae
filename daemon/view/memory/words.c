/* Says what grew and why, and claims no more than the source can show. */
#include "base/clock.h"
#include "format/figures.h"
#include "view/memory/memory.h"

/* A suspect that accounts for less of the growth does not explain it. */
#define LEAST_EXPLAINED_SHARE 0.25
/* Without steady growth, what a request found has to be this part of the process's size. */
#define LEAST_SHARE_OF_SIZE 0.01
/* The time between two histograms is not stored, so it is taken to be short or usual. */
#define SHORT_REQUEST_SECONDS 1.0
#define USUAL_REQUEST_SECONDS 30.0

static char *describe_rate(double bytes_per_second)
{
    static const struct {
        double seconds;
        const char *name;
    } units[] = {{1, "a second"}, {60, "a minute"}, {3600, "an hour"}};
    size_t unit = 0;

    while (unit + 1 < G_N_ELEMENTS(units) && bytes_per_second * units[unit].seconds < 1 << 20)
        unit++;

    g_autofree char *amount = figure_bytes(bytes_per_second * units[unit].seconds);

    return g_strdup_printf("%s %s", amount, units[unit].name);
}

char *memory_describe_growth(const struct memory_sizes *sizes, const struct memory_row *row)
{
    const struct memory_growth *growth = &row->growth;
    int64_t exited_ns = row->process->about.exited_ns;

    if (!growth->is_steady)
        return g_strdup("");

    GString *text = g_string_new(NULL);
    g_autofree char *rate = describe_rate(growth->bytes_per_second);
    g_autofree char *span = figure_nanoseconds((double)(growth->to_ns - growth->from_ns));
    g_autofree char *size = figure_bytes(growth->to_bytes);
    g_autofree char *limit = figure_bytes(growth->limit_bytes);
    g_autofree char *left = figure_nanoseconds(MIN(growth->seconds_left, 1e9) * NS_PER_SECOND);

    g_string_printf(text, "Its %s grew steadily for %s, by %s, to %s.",
                    growth->is_heap ? "heap after collections" : "memory", span, rate, size);
    if (growth->may_be_garbage)
        return g_string_free(g_string_append(text, " That may be garbage: too few collections of "
                                                   "the old generation were seen to tell."),
                             false);
    if (exited_ns && exited_ns <= sizes->answer.selection->to_ns)
        return g_string_free(text, false);
    if (growth->limit_bytes > 0)
        g_string_append_printf(text, " At that rate it reaches its %s's limit of %s in %s.",
                               growth->is_heap_limit ? "heap" : "cgroup", limit, left);
    else
        g_string_append(text, " Its cgroup has no limit.");
    return g_string_free(text, false);
}

/* A request sees only a part of the time, so it is held against the growth in that time. */
static bool request_explains_growth(const struct memory_row *row)
{
    const struct memory_growth *growth = &row->growth;
    const struct memory_suspect *suspect = &row->suspect;
    double bytes = suspect->type ? suspect->type_bytes : suspect->bytes;
    double span_seconds = MAX((double)(growth->to_ns - growth->from_ns) / NS_PER_SECOND, 1);
    double rate = growth->is_steady ? growth->bytes_per_second
                                    : (growth->to_bytes - growth->from_bytes) / span_seconds;
    double seconds = suspect->probed_seconds;

    /* Histograms see all of the heap, but nothing beside it. */
    if (row->source == INUSE_HISTOGRAM)
        seconds =
            growth->is_steady && !growth->is_heap ? USUAL_REQUEST_SECONDS : SHORT_REQUEST_SECONDS;
    return suspect->share >= LEAST_EXPLAINED_SHARE &&
           bytes >= LEAST_EXPLAINED_SHARE * rate * MIN(seconds, span_seconds) &&
           (growth->is_steady || bytes >= LEAST_SHARE_OF_SIZE * growth->to_bytes);
}

static bool explains_growth(const struct memory_row *row)
{
    const struct memory_growth *growth = &row->growth;
    double grown_bytes = growth->to_bytes - (growth->is_steady ? growth->from_bytes : 0);

    if (row->source == INUSE_LIVE || row->source == INUSE_HISTOGRAM)
        return request_explains_growth(row);
    /* Go's collector lets the heap grow to twice what is live. */
    return row->suspect.bytes >=
           LEAST_EXPLAINED_SHARE * grown_bytes / (row->source == INUSE_GO ? 2 : 1);
}

bool memory_suspect_is_proven(const struct memory_row *row)
{
    return row->suspect.function && explains_growth(row) && row->source != INUSE_PAGES &&
           row->source != INUSE_HISTOGRAM;
}

static char *describe_class(const struct memory_suspect *suspect)
{
    g_autofree char *bytes = figure_bytes(suspect->type_bytes);
    g_autofree char *allocator =
        suspect->function
            ? g_strdup_printf("%s allocates %.0f%% of that class; what holds on to them may be "
                              "other code.",
                              suspect->function, 100 * suspect->bytes / suspect->type_bytes)
            : g_strdup("No allocation of that class by the program's own code was sampled.");

    return g_strdup_printf(
        "Between two class histograms, %s grew most: by %s, %.0f%% of the growth. %s",
        suspect->type, bytes, 100 * suspect->share, allocator);
}

static bool is_jvm(const struct memory_row *row)
{
    return g_str_equal(row->process->about.runtime, "jvm");
}

char *memory_describe_suspect(const struct memory_row *row)
{
    const struct memory_suspect *suspect = &row->suspect;
    const char *whole =
        row->growth.is_steady || row->source == INUSE_LIVE ? "of the growth" : "of what was live";
    g_autofree char *bytes = figure_bytes(suspect->bytes);

    if (suspect->type)
        return explains_growth(row)
                   ? describe_class(suspect)
                   : g_strdup("No one class accounts for it between two class histograms.");
    /* A JVM's pages are first touched by whatever runs when its collector hands them out. */
    if (!row->source || row->source == INUSE_HISTOGRAM ||
        (row->source == INUSE_PAGES && is_jvm(row)))
        return g_strdup("");
    if (!suspect->function || !explains_growth(row))
        return g_strdup_printf("No one function of the program accounts for it in %s.",
                               inuse_sources[row->source].summary);
    if (row->source == INUSE_PAGES)
        return g_strdup_printf(
            "%s of its pages were first touched in %s. That need not be the code "
            "that holds them: an allocator hands freed memory to the next caller.",
            bytes, suspect->function);
    return g_strdup_printf("%s allocated %s that %s not freed, %.0f%% %s, going by %s.",
                           suspect->function, bytes, row->process->about.exited_ns ? "was" : "is",
                           100 * suspect->share, whole, inuse_sources[row->source].summary);
}

/* The collector leaves this advice with a Go program whose sampling is off. */
static bool is_go_without_sampling(const struct memory_row *row)
{
    return g_str_has_prefix(row->process->about.note, "This Go program");
}

static bool has_weak_source(const struct memory_row *row)
{
    return row->source == INUSE_UNKNOWN || row->source == INUSE_PAGES;
}

bool memory_can_follow(const struct memory_row *row)
{
    return !row->process->about.exited_ns && row->source != INUSE_GO &&
           row->source != INUSE_BLOCKS && !is_go_without_sampling(row);
}

/* For growth that its source does not account for. */
static char *describe_other_evidence(const struct memory_row *row)
{
    const char *unseen =
        row->source == INUSE_GO ? "Go's heap profile does not see C code or mmap"
        : is_jvm(row)
            ? "It may lie outside the Java heap, in direct buffers or native code"
            : "Following malloc does not see mmap, or an allocator that is linked into the program";

    return g_strdup_printf(
        "%s. kind=faults shows the stacks that first touched the new memory%s.", unseen,
        row->source == INUSE_GO ? ", and source=malloc what C code allocates" : "");
}

char *memory_describe_advice(const struct memory_row *row)
{
    const struct store_process *about = &row->process->about;
    g_autofree char *request =
        about->exited_ns ? g_strdup("source=live on its next run")
                         : g_strdup_printf("POST /api/v1/alloc?pid=%u&source=live", about->pid);
    bool is_beside_heap =
        row->growth.is_steady && !row->growth.is_heap && row->last.bytes[MEMORY_HEAP];

    if (has_weak_source(row)
            ? is_beside_heap
            : row->suspect.was_sought && !row->growth.is_heap && !explains_growth(row))
        return describe_other_evidence(row);
    if (!has_weak_source(row))
        return g_strdup("");
    if (is_go_without_sampling(row))
        return g_strdup(about->note);
    if (is_jvm(row))
        return g_strdup_printf("To see which class grows, take two class histograms, each of which "
                               "pauses the JVM: %s.",
                               request);
    return g_strdup_printf("To see who holds %s, follow malloc and free for a while (%s), or start "
                           "it with libpilotlight-heap.so in LD_PRELOAD.",
                           *about->runtime ? "what its runtime takes from malloc" : "it", request);
}
