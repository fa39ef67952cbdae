/* Imports a command's input files, and merges them into one profile. */
#include "cli/inputs.h"

#include "base/cleanup.h"
#include "base/log.h"
#include "cli/stored_input.h"

#include <string.h>

static int read_store(const char *store, const struct import_options *options,
                      struct profile **profile, struct error *error)
{
    g_autoptr(Selection) all = selection_new(0);
    g_autoptr(StoredInput) input = NULL;
    int result =
        stored_input_read(store, options->selection ?: all, options->keep_times, &input, error);

    if (result)
        return error_set(error, result, "%s: %s", store, error->message);
    *profile = g_steal_pointer(&input->stacks->profile);
    return 0;
}

static int read_file(const char *path, const struct import_options *options,
                     struct profile **profile, struct error *error)
{
    bool is_standard_input = strcmp(path, "-") == 0;
    const char *name = is_standard_input ? "standard input" : path;
    g_autoptr(FILE) file = is_standard_input ? NULL : fopen(path, "re");
    g_auto(Imported) imported = {0};

    if (!is_standard_input && !file)
        return error_set(error, error_from_errno(), "cannot open %s: %s", path, g_strerror(errno));
    int result = import_file(file ?: stdin, options, &imported, error);
    if (result)
        return error_set(error, result, "%s: %s", name, error->message);
    for (guint i = 0; i < imported.notes->len; i++)
        log_warning("%s: %s", name, (char *)imported.notes->pdata[i]);
    *profile = g_steal_pointer(&imported.profile);
    return 0;
}

static int read_one(const char *path, const struct import_options *options,
                    struct profile **profile, struct error *error)
{
    g_autofree char *store = stored_input_find(path);

    return store ? read_store(store, options, profile, error)
                 : read_file(path, options, profile, error);
}

int inputs_read(char *const *paths, int count, const struct import_options *options,
                enum merge_mode mode, struct profile **profile, struct error *error)
{
    g_autoptr(Profile) joined = mode == MERGE_NEXT_PART ? profile_new() : NULL;

    if (count == 0)
        return read_one("-", options, profile, error);
    for (int i = 0; i < count; i++) {
        const char *path = paths[mode == MERGE_BASELINE ? count - 1 - i : i];
        g_autoptr(Profile) next = NULL;
        int result = read_one(path, options, &next, error);
        if (result)
            return result;
        if (mode != MERGE_SUM && next->info.is_diff)
            return error_set(error, -EINVAL, "%s: it is a diff already", path);
        if (!joined)
            joined = g_steal_pointer(&next);
        else if (profile_merge(joined, next, mode, error))
            return error_set(error, -EINVAL, "%s: %s", path, error->message);
    }
    *profile = g_steal_pointer(&joined);
    return 0;
}
