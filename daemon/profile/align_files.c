/* Pairs the files of two sides. */
#include "profile/align_files.h"

#include <string.h>

enum {
    MAX_COMPARED_FOLDERS = 12,
    MIN_SHARED_FUNCTIONS = 2
};

struct path_end {
    unsigned parts; /* 0 for the whole path */
    bool is_stable;
};

static uint64_t key_by_path_end(const void *item, const void *context)
{
    const struct side_file *file = item;
    const struct path_end *end = context;
    const char *path = end->is_stable ? file->stable_path : file->path;
    const char *start = end->parts ? path + strlen(path) : path;

    for (unsigned parts = end->parts; start > path; start--)
        if (start[-1] == '/' && --parts == 0)
            break;
    return key_of_text(0, start);
}

static uint64_t key_in_lone_file(const void *item, const void *context)
{
    const struct side_function *function = item;

    return function->file->pairable.partner ? 0 : function->name;
}

static gpointer key_of_files(const struct side_function *function)
{
    const struct side_function *partner = (struct side_function *)function->pairable.partner;

    return GSIZE_TO_POINTER(key_of_number((uintptr_t)function->file, (uintptr_t)partner->file));
}

/* A file was renamed if most of the functions that were seen in it are in one other. */
static void pair_renamed(GPtrArray *functions)
{
    g_autoptr(GHashTable) votes = g_hash_table_new(NULL, NULL);

    pair_unique(functions, key_in_lone_file, NULL);
    for (guint i = 0; i < functions->len; i++) {
        struct side_function *function = functions->pdata[i];
        if (!function->pairable.partner || !function->pairable.is_base)
            continue;
        struct side_file *from = function->file;
        struct side_file *to = ((struct side_function *)function->pairable.partner)->file;
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(votes, key_of_files(function))) + 1;
        g_hash_table_insert(votes, key_of_files(function), GUINT_TO_POINTER(count));
        if (count >= MIN_SHARED_FUNCTIONS && !from->pairable.partner && !to->pairable.partner &&
            2 * count > MIN(from->function_count, to->function_count))
            pair(&from->pairable, &to->pairable);
    }
    for (guint i = 0; i < functions->len; i++)
        ((struct pairable *)functions->pdata[i])->partner = NULL;
}

void align_files(GPtrArray *files, GPtrArray *functions)
{
    pair_unique(files, key_by_path_end, &(struct path_end){0});
    for (unsigned parts = MAX_COMPARED_FOLDERS; parts > 0; parts--) {
        pair_unique(files, key_by_path_end, &(struct path_end){parts, false});
        pair_unique(files, key_by_path_end, &(struct path_end){parts, true});
    }
    pair_renamed(functions);
}
