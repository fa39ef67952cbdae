/* Compares a process's live memory at the end of its growth with that at the start, by the
 * program's own functions and by class. */
#include "base/clock.h"
#include "profile/own_code.h"
#include "store/read/read_memory.h"
#include "view/memory/memory.h"

/* For this long, what a request has found stands. */
#define REQUEST_HOLD_NS (10 * NS_PER_MINUTE)

enum {
    FRAME_BYTES = 1024,
    STACK_BYTES = 170
};

/* Bytes by name. Those of stacks that have no own function are under "". */
struct inuse_sums {
    struct ranking *functions;
    struct ranking *types;
};

static int read_inuse(const struct memory_sizes *sizes, const struct memory_row *row, int64_t to_ns,
                      struct store_reader *reader, struct profile *profile, struct error *error)
{
    g_autofree char *id = g_strdup_printf("%" G_GUINT64_FORMAT, row->process->id);
    struct selection selection = selection_of_processes(sizes->answer.selection);

    selection.kind = KIND_INUSE;
    selection.weight = WEIGHT_AMOUNT;
    selection.process = id;
    selection.to_ns = to_ns;
    selection.from_ns = MIN(to_ns, row->process->about.exited_ns ?: to_ns) - STORE_LEVEL_HOLD_NS;
    return store_read_profile(reader,
                              &(struct store_query){&selection, .cost = {FRAME_BYTES, STACK_BYTES}},
                              profile, error);
}

/* The last unbroken time in which it was probed. */
static int read_probed(const struct memory_sizes *sizes, struct memory_row *row,
                       struct store_reader *reader, struct error *error)
{
    g_autofree char *id = g_strdup_printf("%" G_GUINT64_FORMAT, row->process->id);
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(struct store_span));
    struct selection selection = selection_of_processes(sizes->answer.selection);
    int64_t later_ns = 0;

    selection.process = id;
    selection.from_ns -= MIN(selection.from_ns, REQUEST_HOLD_NS);

    int result = store_read_probed(reader, &(struct store_query){&selection}, spans, error);

    for (guint i = spans->len; i-- > 0;) {
        const struct store_span *span = &g_array_index(spans, struct store_span, i);

        if (span->to_ns + NS_PER_SECOND < later_ns)
            break;
        row->suspect.probed_seconds += (double)(span->to_ns - span->from_ns) / NS_PER_SECOND;
        later_ns = span->from_ns;
    }
    return result;
}

static void add_to(struct ranking *ranking, const char *name, double bytes)
{
    ((struct ranked *)ranking_row(ranking, (struct row_key){.text = name}))->weight += bytes;
}

static bool is_under(const struct profile *profile, uint32_t stack, const char *marker)
{
    uint32_t parent = profile_stack(profile, stack)->parent;

    return parent != STACK_ROOT && g_str_equal(profile_leaf(profile, parent)->name, marker);
}

static void add_profile(struct inuse_sums *sums, const struct profile *profile, double sign)
{
    g_autofree uint32_t *owners = profile_owners(profile);

    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct frame *leaf = profile_leaf(profile, id);
        double bytes = sign * profile_stack(profile, id)->self.weight;

        if (bytes == 0 || is_under(profile, id, FRAME_NAME_ALREADY_LIVE))
            continue;
        add_to(sums->functions,
               owners[id] == STACK_ROOT ? "" : profile_leaf(profile, owners[id])->name, bytes);
        if (leaf->kind == FRAME_TYPE)
            add_to(sums->types, leaf->name, bytes);
    }
}

/* Returns the named row that grew most, or NULL. `*all_bytes` gets the sum of all that grew. */
static const struct ranked *find_top(struct ranking *ranking, double *all_bytes)
{
    const GPtrArray *rows = ranking_sorted(ranking);
    const struct ranked *top = NULL;

    *all_bytes = 0;
    for (guint i = 0; i < rows->len; i++) {
        const struct ranked *row = rows->pdata[i];

        *all_bytes += MAX(row->weight, 0);
        if (!top && *row->key.text && row->weight > 0)
            top = row;
    }
    return top;
}

/* With a class, the function is the one that allocates most of that class. */
static void choose(struct memory_suspect *suspect, struct inuse_sums *sums,
                   const struct profile *profile)
{
    double all_bytes;
    const struct ranked *type = find_top(sums->types, &all_bytes);
    const struct ranked *function = find_top(sums->functions, &all_bytes);
    g_autoptr(Ranking) allocators = ranking_new(sizeof(struct ranked), NULL);
    g_autofree uint32_t *owners = type ? profile_owners(profile) : NULL;

    for (uint32_t id = STACK_ROOT + 1; type && id < profile->stacks->len; id++)
        if (owners[id] != STACK_ROOT &&
            g_str_equal(profile_leaf(profile, id)->name, type->key.text))
            add_to(allocators, profile_leaf(profile, owners[id])->name,
                   profile_stack(profile, id)->self.weight);
    if (type) {
        double unused;

        function = find_top(allocators, &unused);
        suspect->type = g_strdup(type->key.text);
        suspect->type_bytes = type->weight;
    }
    suspect->function = function ? g_strdup(function->key.text) : NULL;
    suspect->bytes = function ? function->weight : 0;
    suspect->share = all_bytes > 0 ? (type ? type->weight : suspect->bytes) / all_bytes : 0;
}

int memory_find_suspect(const struct memory_sizes *sizes, struct memory_row *row,
                        struct store_reader *reader, struct error *error)
{
    g_autoptr(Profile) after = profile_new();
    g_autoptr(Profile) before = profile_new();
    g_autoptr(Ranking) functions = ranking_new(sizeof(struct ranked), NULL);
    g_autoptr(Ranking) types = ranking_new(sizeof(struct ranked), NULL);
    struct inuse_sums sums = {functions, types};
    int result = read_inuse(sizes, row, sizes->answer.selection->to_ns, reader, after, error);

    if (result < 0 || !after->info.inuse_sources)
        return result;
    row->source = g_bit_nth_lsf(after->info.inuse_sources, -1);
    row->inuse_bytes = profile_total(after).weight;
    row->suspect.was_sought = true;
    add_profile(&sums, after, 1);
    if (row->source == INUSE_LIVE)
        result = read_probed(sizes, row, reader, error);
    /* What a request has found is growth already. Without steady growth, all that it held counts.
     */
    if (row->growth.is_steady && row->source != INUSE_LIVE && row->source != INUSE_HISTOGRAM)
        result = read_inuse(sizes, row, row->growth.from_ns, reader, before, error);
    if (before->info.inuse_sources == after->info.inuse_sources)
        add_profile(&sums, before, -1);
    choose(&row->suspect, &sums, after);
    return result;
}
