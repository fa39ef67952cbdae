/* Writes the files that `run` and `record` produce. */
#include "run/results.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "format/figures.h"
#include "format/output_file.h"
#include "profile/filter.h"
#include "run/preview.h"
#include "store/read/reader.h"
#include "view/findings/subject.h"
#include "view/view.h"
#include "view/why/why.h"

#define PAGE_NAME "flamegraph.html"
#define STORE_NAME "profiles.db"

enum {
    SMALL_PNG_WIDTH = 800,
    MAX_RUNTIME_WARNINGS = 5,
};

/* The stacks come first, since --stacks-only stops after them. */
static const struct {
    const char *name;
    const char *format;
    uint32_t width; /* or 0 for the selection's */
} profile_files[] = {
    {"stacks.{pid}.out", "folded"}, {PAGE_NAME, "html"},
    {"flamegraph.svg", "svg"},      {"flamegraph-small.png", "png", SMALL_PNG_WIDTH},
    {"stacks.{pid}.json", "json"},  {"profile.cpuprofile", "cpuprofile"},
};

/* As grav names them. */
static const struct {
    const char *name;
    const char *view;
} view_files[] = {
    {"scheduler-profile-{pid}.svg", "scheduler"},
    {"cpu-tenancy-{pid}.svg", "tenancy"},
};

struct view_output {
    const char *view;
    struct view_source source;
    struct selection selection;
};

static char *path_of(const struct results *results, const char *name)
{
    g_autoptr(GString) file = g_string_new(name);
    g_autofree char *number = g_strdup_printf("%d", results->pid);

    g_string_replace(file, "{pid}", number, 0);
    return g_build_filename(results->folder, file->str, NULL);
}

/* The session's time, less the delay, within whatever range the user gave. */
static void set_range(const struct results *results, int64_t stopped_ns)
{
    struct selection *selection = results->selection;
    int64_t from_ns = results->started_ns + results->settings->delay_ns;
    int64_t to_ns =
        selection->seconds_ns ? MIN(stopped_ns, from_ns + selection->seconds_ns) : stopped_ns;

    /* The store keeps times to the millisecond. */
    from_ns -= from_ns % NS_PER_MS;
    selection->from_ns =
        selection_has(selection, "from") ? MAX(selection->from_ns, from_ns) : from_ns;
    selection->to_ns = selection_has(selection, "to") ? MIN(selection->to_ns, to_ns) : to_ns;
    if (selection->from_ns >= selection->to_ns) {
        log_warning("profiling ended before --delay or --from had passed");
        selection->to_ns = selection->from_ns + 1;
    }
}

static void warn_of_note(void *warned, const struct stored_activity *activity)
{
    const char *note = activity->thread.process->about.note;

    if (*note && g_hash_table_size(warned) < MAX_RUNTIME_WARNINGS &&
        g_hash_table_add(warned, g_strdup(note)))
        log_warning("%s", note);
}

static void warn_of_runtime(void *warned, const struct stored_activity *activity)
{
    if (*activity->thread.process->about.runtime)
        warn_of_note(warned, activity);
}

/* Says why a runtime's frames have no names, as the daemon's `status` would. The notes of an
 * allocation profile are about its probes. */
static int warn_of_runtimes(struct store_reader *reader, const struct store_query *query,
                            struct error *error)
{
    g_autoptr(GHashTable) warned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    if (query->selection->kind == KIND_ALLOC)
        return 0;
    if (query->selection->kind == KIND_INUSE)
        return store_read_activity(reader, query, STORE_COUNTERS, warn_of_note, warned, error);
    return store_read_activity(reader, query, STORE_COUNTERS, warn_of_runtime, warned, error);
}

static int read_profile(const char *store, const struct selection *selection,
                        struct profile *profile, struct error *error)
{
    g_autoptr(StoreReader) reader = NULL;
    const struct store_query query = {.selection = selection, .step_ns = NS_PER_MS};

    profile->info.keeps_times = true;
    return store_reader_open(store, 0, &reader, error)
               ?: store_read_profile(reader, &query, profile, error) ?: warn_of_runtimes(reader, &query, error);
}

static int write_view(FILE *out, void *context, struct error *error)
{
    const struct view_output *output = context;

    return view_write(output->view, &output->source, &output->selection, out, NULL, error);
}

static int copy_store(FILE *out, void *path, struct error *error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GMappedFile) store = g_mapped_file_new(path, false, &failure);

    if (!store)
        return error_set(error, -EIO, "%s", failure->message);
    fwrite(g_mapped_file_get_contents(store), 1, g_mapped_file_get_length(store), out);
    return 0;
}

static int write_folder(const struct results *results, const char *store,
                        const struct profile *profile, struct error *error)
{
    bool is_whole = results->settings->stacks_only == STACKS_WITH_THE_REST;
    g_autofree char *store_copy = path_of(results, STORE_NAME);
    /* With the store saved, `query --db` can make whatever fails after it. */
    int result = is_whole ? output_file_write(store_copy, copy_store, (void *)store, error) : 0;

    for (size_t i = 0; i < (is_whole ? G_N_ELEMENTS(profile_files) : 1) && result == 0; i++) {
        g_autofree char *path = path_of(results, profile_files[i].name);
        struct selection selection = *results->selection;
        selection.width = profile_files[i].width ?: selection.width;
        result = output_file_write_profile(path, format_find(profile_files[i].format, NULL),
                                           profile, &selection, error);
    }
    for (size_t i = 0; is_whole && i < G_N_ELEMENTS(view_files) && result == 0; i++) {
        g_autofree char *path = path_of(results, view_files[i].name);
        struct view_output output = {view_files[i].view, {store}, *results->selection};
        output.selection.format = "svg";
        result = output_file_write(path, write_view, &output, error);
    }
    return result;
}

/* What --stacks-only=-, -o and --format ask for. */
static int write_extras(const struct results *results, const struct profile *profile,
                        struct error *error)
{
    const struct selection *selection = results->selection;
    const char *output = results->settings->output;
    const struct format *format = selection->format || !output ? NULL : format_for_path(output);
    int result = 0;

    format = format ?: format_find(selection->format, NULL);
    if (!results->folder && g_strcmp0(output, "-") != 0)
        result = output_file_write_profile(NULL, output ? format_find(NULL, NULL) : format, profile,
                                           selection, error);
    if (result || !(output || (selection->format && results->folder)))
        return result;
    g_autofree char *name = g_strconcat("profile", format->extension, NULL);
    g_autofree char *path = output ? g_strdup(output) : path_of(results, name);
    return output_file_write_profile(path, format, profile, selection, error);
}

void results_announce(const struct session_settings *settings, const char *path)
{
    g_autofree char *whole = g_canonicalize_filename(path, NULL);
    g_autofree char *link = g_filename_to_uri(whole, NULL, NULL);
    g_autoptr(GError) failure = NULL;
    char *argv[] = {"xdg-open", whole, NULL};

    log_info("flame graph: %s", link);
    if (settings->open &&
        !g_spawn_async(NULL, argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL, NULL,
                       NULL, NULL, &failure))
        log_warning("cannot open it: %s", failure->message);
}

/* The results are written by now, so a failure here only earns a warning. */
static void explain(const struct results *results, const char *store)
{
    struct view_output output = {"why", {store}, *results->selection};
    g_autofree char *saved = path_of(results, STORE_NAME);
    g_autoptr(GString) flags = g_string_new(NULL);
    g_autofree char *text = NULL;
    size_t size = 0;
    struct error error;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return;
    output.selection.format = "text";
    output.selection.title = NULL;

    int result = write_view(out, &output, &error);

    fclose(out);
    subject_append_flag(flags, "db", saved);
    if (result == 0) {
        putc('\n', stderr);
        why_copy_text(text, flags->str, stderr);
    } else if (result != -EINVAL) {
        log_warning("no summary: %s", error.message);
    }
}

static void print_counters(const struct session *session)
{
    json_auto_t *status = collector_status(session_collector(session));

    json_dumpf(status, stderr, JSON_INDENT(2));
    putc('\n', stderr);
}

int results_write(const struct results *results, struct session *session, struct error *error)
{
    const struct session_settings *settings = results->settings;
    g_autoptr(Profile) profile = profile_new();

    set_range(results, clock_unix_ns() + NS_PER_MS);
    session_await_names(session);
    if (settings->trace_info)
        print_counters(session);
    session_stop(session);
    int result = invoker_give_directory(&results->invoker, session_directory(session), error);
    result = result ?: invoker_become(&results->invoker, error);
    result = result ?: read_profile(session_store(session), results->selection, profile, error);
    if (result == 0 && results->folder)
        result = write_folder(results, session_store(session), profile, error);
    result = result ?: write_extras(results, profile, error);
    if (result == 0 && settings->preview)
        result = preview_write(profile, results->selection,
                               settings_use_stdout(settings) ? stderr : stdout, error);
    if (result)
        return result;

    g_autoptr(Profile) shown = profile_filter(profile, results->selection, 0, error);
    if (!shown)
        return -EINVAL;
    g_autofree char *summary = figure_summary(shown);
    fflush(stdout);
    log_info("%s", summary);
    if (results->folder) {
        bool has_page = settings->stacks_only == STACKS_WITH_THE_REST;
        g_autofree char *path = path_of(results, has_page ? PAGE_NAME : profile_files[0].name);
        if (has_page) {
            results_announce(settings, path);
            explain(results, session_store(session));
        } else {
            log_info("stacks: %s", path);
        }
    }
    return 0;
}
