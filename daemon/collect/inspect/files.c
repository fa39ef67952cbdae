/* The answers are those that the modules cache for each file's content. */
#include "collect/inspect/files.h"

static const struct mapping *find(const struct address_space *space, const char *text,
                                  gboolean (*matches)(const char *text, const char *path))
{
    const GArray *mappings = space->image->mappings;

    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);

        if (mapping->file && matches(text, mapping->file->path))
            return mapping;
    }
    return NULL;
}

static gboolean is_same(const char *text, const char *path)
{
    return g_str_equal(text, path);
}

const struct mapping *files_program(const struct address_space *space)
{
    return find(space, space->process->exe, is_same);
}

const struct mapping *files_matching(const struct address_space *space, const char *pattern)
{
    return find(space, pattern, g_pattern_match_simple);
}

bool files_search(struct address_space *space, const struct mapping *mapping,
                  const char *const *patterns, struct runtime_target *out)
{
    struct module *module = mapping ? address_space_module(space, mapping) : NULL;

    *out = (struct runtime_target){.pid = space->image->pid};
    if (!module || module->state != MODULE_READY)
        return !module || module->state != MODULE_OPENING;

    const GArray *symbols = module_symbols(module, patterns);

    if (!symbols)
        return false;
    out->file = module->file;
    out->path = module->mapped->path;
    out->bias = module->bias;
    out->symbols = (const struct elf_symbol *)(void *)symbols->data;
    out->symbol_count = symbols->len;
    return true;
}
