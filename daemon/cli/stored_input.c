/* Fills a profile from all of a store. */
#include "cli/stored_input.h"

#include "base/cleanup.h"
#include "run/launch.h"
#include "view/view.h"

#include <string.h>

#define STORE_IN_FOLDER "profiles.db"
#define SQLITE_MAGIC "SQLite format 3"

char *stored_input_find(const char *path)
{
    g_autofree char *store = g_file_test(path, G_FILE_TEST_IS_DIR)
                                 ? g_build_filename(path, STORE_IN_FOLDER, NULL)
                                 : g_strdup(path);
    /* Reading the start of a pipe would take it from the importer. */
    g_autoptr(FILE) file = g_file_test(store, G_FILE_TEST_IS_REGULAR) ? fopen(store, "re") : NULL;
    char start[sizeof(SQLITE_MAGIC)];

    if (!file || fread(start, sizeof(start), 1, file) != 1 ||
        memcmp(start, SQLITE_MAGIC, sizeof(start)) != 0)
        return NULL;
    return g_steal_pointer(&store);
}

int stored_input_read(const char *store, const struct selection *selection, bool keeps_times,
                      struct stored_input **input, struct error *error)
{
    g_autoptr(StoredInput) made = g_new0(struct stored_input, 1);
    struct store_info info = {0};
    int result = store_reader_open(store, 0, &made->reader, error);

    result = result ?: store_read_info(made->reader, &info, error);
    if (result < 0)
        return result;
    store_reader_set_budget(made->reader, VIEW_MEMORY_BYTES);
    made->selection = *selection;
    made->selection.format = NULL;
    made->selection.skip_comm = LAUNCH_HELD_NAME;
    if (!selection_has(selection, "from"))
        made->selection.from_ns = info.oldest_ns;
    if (!selection_has(selection, "to"))
        made->selection.to_ns = info.newest_ns;
    if (made->selection.from_ns >= made->selection.to_ns)
        return error_set(error, -ENODATA, "it has nothing in the range");

    made->stacks = answer_new(&profile_view, &made->selection, FORM_STACKS);
    made->stacks->profile->info.keeps_times = keeps_times;
    result = answer_fill(&made->stacks->answer, &(struct answer_source){made->reader}, error);
    if (result == 0)
        *input = g_steal_pointer(&made);
    return result;
}

void stored_input_free(struct stored_input *input)
{
    if (input->stacks)
        answer_free(&input->stacks->answer);
    g_clear_pointer(&input->reader, store_reader_close);
    g_free(input);
}
