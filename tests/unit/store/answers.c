/* The reading half of rig.h. */
#include <inttypes.h>
#include <sqlite3.h>

#include "rig.h"

#define assert_works(call)                                                                         \
    do {                                                                                           \
        if ((call) < 0)                                                                            \
            fail_msg("%s", error.message);                                                         \
    } while (0)

struct selection *select_range(int64_t from_ns, int64_t to_ns, const char *parameters)
{
    struct selection *selection = selection_new(T0);
    g_auto(GStrv) words = g_strsplit(parameters, "&", -1);
    struct error error;

    for (char **word = words; *word; word++) {
        g_auto(GStrv) parts = g_strsplit(*word, "=", 2);

        assert_works(selection_set(selection, parts[0], parts[1], &error));
    }
    assert_works(selection_finish(selection, &error));
    selection->from_ns = from_ns;
    selection->to_ns = to_ns;
    return selection;
}

struct store_reader *open_reader(const char *path)
{
    struct store_reader *reader = NULL;
    struct error error;

    assert_works(store_reader_open(path, 0, &reader, &error));
    return reader;
}

static int compare_lines(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static char *join_sorted(GPtrArray *lines)
{
    g_ptr_array_sort(lines, compare_lines);
    g_ptr_array_add(lines, NULL);
    return g_strjoinv("\n", (char **)lines->pdata);
}

char *read_folded(const char *path, int64_t from_ns, int64_t to_ns, const char *parameters)
{
    g_autoptr(StoreReader) reader = open_reader(path);
    g_autoptr(Selection) selection = select_range(from_ns, to_ns, parameters);
    g_autoptr(Profile) profile = profile_new();
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    struct error error;

    assert_works(store_read_profile(reader, &(struct store_query){selection}, profile, &error));
    for (uint32_t id = 1; id < profile->stacks->len; id++) {
        if (profile_stack(profile, id)->self.weight == 0)
            continue;
        GString *line = g_string_new(NULL);

        for (uint32_t up = id; up != STACK_ROOT; up = profile_stack(profile, up)->parent)
            g_string_prepend(g_string_prepend(line, up == id ? " " : ";"),
                             profile_leaf(profile, up)->name);
        g_string_append_printf(line, "%.0f", profile_stack(profile, id)->self.weight);
        g_ptr_array_add(lines, g_string_free(line, FALSE));
    }
    return join_sorted(lines);
}

struct adding {
    struct totals totals;
    struct store_reader *reader;
};

static void assert_whole(struct store_reader *reader, uint64_t stack)
{
    g_autoptr(GPtrArray) frames = g_ptr_array_new();

    assert_int_equal(store_stack_frames(reader, stack, frames, NULL), 0);
    for (guint i = 0; i < frames->len; i++)
        assert_string_not_equal(((struct frame *)frames->pdata[i])->name, "[unknown]");
}

static void add_sample(void *context, const struct stored_sample *sample)
{
    struct adding *adding = context;

    adding->totals.counts[sample->kind] += sample->count;
    adding->totals.amounts[sample->kind] += sample->amount;
    assert_int_not_equal(sample->thread.process->about.pid, 0);
    assert_string_not_equal(sample->thread.process->about.name, "");
    assert_whole(adding->reader, sample->stack);
}

static void add_activity(void *context, const struct stored_activity *activity)
{
    struct totals *totals = context;

    totals_add(totals, &(struct totals){.counters = activity->counters});
    totals->cpu_ns[activity->cpu.cpu % 2] += activity->cpu.on_cpu_ns;
}

static void add_wakeup(void *context, const struct stored_wakeup *wakeup)
{
    struct adding *adding = context;

    adding->totals.woken_ns += wakeup->waited_ns;
    assert_whole(adding->reader, wakeup->stack);
    assert_whole(adding->reader, wakeup->waker_stack);
}

static void add_delay(void *context, const struct stored_delay *delay)
{
    ((struct totals *)context)->delay_ns += delay->delay_ns;
}

struct totals read_totals(const char *path, int64_t from_ns, int64_t to_ns, const char *parameters)
{
    g_autoptr(StoreReader) reader = open_reader(path);
    g_autoptr(Selection) selection = select_range(from_ns, to_ns, parameters);
    struct store_query query = {selection};
    struct adding all = {.reader = reader};
    struct adding quick = {.reader = reader};
    struct store_coverage coverage;
    struct error error;

    for (selection->kind = KIND_CPU; selection->kind < KIND_WALL; selection->kind++)
        assert_works(store_read_samples(reader, &query, add_sample, &all, &error));
    assert_works(store_read_totals(reader, &query, ~0U, add_sample, &quick, &error));
    assert_works(store_read_coverage(reader, &query, &coverage, &error));
    if (!coverage.prorated)
        assert_totals_equal(&quick.totals, &all.totals);
    assert_works(store_read_activity(reader, &query, ~0U, add_activity, &all.totals, &error));
    assert_works(store_read_wakeups(reader, &query, add_wakeup, &all, &error));
    assert_works(store_read_delays(reader, &query, add_delay, &all.totals, &error));
    return all.totals;
}

enum {
    TOTALS_FIELDS = sizeof(struct totals) / sizeof(uint64_t)
};

void totals_add(struct totals *sum, const struct totals *term)
{
    uint64_t highest = MAX(sum->counters.latency_max_ns, term->counters.latency_max_ns);

    for (size_t i = 0; i < TOTALS_FIELDS; i++)
        ((uint64_t *)sum)[i] += ((const uint64_t *)term)[i];
    sum->counters.latency_max_ns = highest;
}

void assert_totals_equal(const struct totals *actual, const struct totals *expected)
{
    for (size_t i = 0; i < TOTALS_FIELDS; i++)
        if (((const uint64_t *)actual)[i] != ((const uint64_t *)expected)[i])
            fail_msg("field %zu of the totals is %" PRIu64 ", not %" PRIu64, i,
                     ((const uint64_t *)actual)[i], ((const uint64_t *)expected)[i]);
}

struct store_info read_info(const char *path)
{
    g_autoptr(StoreReader) reader = open_reader(path);
    struct store_info info;
    struct error error;

    assert_works(store_read_info(reader, &info, &error));
    return info;
}

char *read_gaps(const char *path, int64_t from_ns, int64_t to_ns)
{
    g_autoptr(StoreReader) reader = open_reader(path);
    g_autoptr(Selection) selection = select_range(from_ns, to_ns, "");
    GString *text = g_string_new(NULL);
    struct store_coverage coverage;
    struct error error;

    assert_works(store_read_coverage(reader, &(struct store_query){selection}, &coverage, &error));
    for (guint i = 0; i < coverage.gaps->len; i++) {
        struct store_gap gap = g_array_index(coverage.gaps, struct store_gap, i);

        g_string_append_printf(text, "%s%s %.0f-%.0f", text->len ? ", " : "", gap.reason,
                               (gap.from_ns - T0) / 1e9, (gap.to_ns - T0) / 1e9);
    }
    for (guint i = 0; i < coverage.losses->len; i++) {
        struct store_loss loss = g_array_index(coverage.losses, struct store_loss, i);

        g_string_append_printf(text, "%s%s %" PRIu64, text->len ? ", " : "", loss.name, loss.count);
    }
    return g_string_free(text, FALSE);
}

static int add_line(void *context, int count, char **values, char **names)
{
    GString *text = context;

    for (int i = 0; i < count; i++)
        g_string_append_printf(text, "%s%s",
                               i           ? "|"
                               : text->len ? "\n"
                                           : "",
                               values[i] ? values[i] : "");
    return 0;
}

char *shell_text(const char *path, const char *statement)
{
    GString *text = g_string_new(NULL);
    sqlite3 *db;

    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    if (sqlite3_exec(db, statement, add_line, text, NULL) != SQLITE_OK)
        fail_msg("%s: %s", statement, sqlite3_errmsg(db));
    sqlite3_close(db);
    return g_string_free(text, FALSE);
}

int64_t shell_number(const char *path, const char *statement)
{
    g_autofree char *text = shell_text(path, statement);

    return g_ascii_strtoll(text, NULL, 10);
}

char *directory_digest(const char *directory)
{
    g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);

    for (const char *name; (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        g_autofree char *data = NULL;
        size_t size = 0;

        assert_true(g_file_get_contents(path, &data, &size, NULL));
        g_autofree char *sum = g_compute_checksum_for_data(G_CHECKSUM_MD5, (guchar *)data, size);

        g_ptr_array_add(lines, g_strconcat(name, " ", sum, NULL));
    }
    return join_sorted(lines);
}
