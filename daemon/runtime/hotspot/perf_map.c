/* Lists a JVM's code cache as text. */
#include "runtime/hotspot/perf_map.h"

#include <inttypes.h>

struct listing {
    const struct jvm *jvm;
    struct catalog *catalog;
    const struct perf_map_style *style;
    GString *map;
    /* The last entry is held back, so that neighbours of one name can merge. */
    uint64_t start;
    uint64_t end;
    GString *name;
};

static void flush_entry(struct listing *listing)
{
    if (listing->start < listing->end)
        g_string_append_printf(listing->map, "%" PRIx64 " %" PRIx64 " %s\n", listing->start,
                               listing->end - listing->start, listing->name->str);
}

static void add_entry(struct listing *listing, uint64_t start, uint64_t end, const char *name)
{
    if (start >= end)
        return;
    if (start != listing->end || !g_str_equal(name, listing->name->str)) {
        flush_entry(listing);
        listing->start = start;
        g_string_assign(listing->name, name);
        for (char *character = listing->name->str; *character; character++) {
            if (g_ascii_iscntrl(*character))
                *character = '?';
        }
    }
    listing->end = end;
}

static void append_method(GString *text, const struct java_method *method,
                          const struct perf_map_style *style, const char *annotation)
{
    if (!method) {
        g_string_append(text, "[unloaded]");
        return;
    }

    g_autofree char *class_name = g_strdup(method->class_name);

    if (style->dotted_classes)
        g_strdelimit(class_name, "/", '.');
    g_string_append_printf(
        text, style->clean_classes || style->dotted_classes ? "%s::" : "L%s;::", class_name);
    g_string_append(text, method->name);
    if (style->signatures)
        g_string_append(text, method->signature);
    if (style->source_positions && method->source_file && method->first_line)
        g_string_append_printf(text, "(%s:%" PRIu32 ")", method->source_file, method->first_line);
    if (style->annotate)
        g_string_append(text, annotation);
}

static char *name_scope(const struct listing *listing, const struct nmethod *nmethod,
                        uint32_t scope)
{
    const struct perf_map_style *style = listing->style;
    const struct code_scope *chain[SCOPE_MAX_DEPTH];
    size_t depth = scope_table_chain(&nmethod->table, scope, chain);
    const struct java_method *root = catalog_nmethod_method(listing->catalog, nmethod, 0);
    GString *text = g_string_new(NULL);

    if (depth <= 1 || style->unfold_all)
        append_method(text, root, style, "_[j]");
    for (size_t i = style->unfold_all ? 1 : MAX(depth, 2) - 1; i < depth; i++) {
        if (style->unfold_all)
            g_string_append(text, style->semicolons ? ";" : "->");
        append_method(text,
                      catalog_nmethod_method(listing->catalog, nmethod, chain[i]->method_index),
                      style, "_[i]");
    }
    if (depth > 1 && !style->unfold_all && !style->unfold_simple) {
        g_string_append(text, " in ");
        append_method(text, root, style, "_[j]");
    }
    return g_string_free(text, false);
}

static void add_nmethod(struct listing *listing, const struct code_blob *blob)
{
    const struct perf_map_style *style = listing->style;
    const struct nmethod *nmethod =
        catalog_nmethod(listing->catalog, blob->address, blob->compile_id);
    bool unfolds = style->unfold || style->unfold_simple || style->unfold_all;
    uint64_t start = blob->code_start;

    if (!nmethod)
        return;
    for (guint i = 0; unfolds && i < nmethod->table.sites->len; i++) {
        struct code_site site = g_array_index(nmethod->table.sites, struct code_site, i);
        uint64_t end = MIN(blob->code_start + site.end_offset, blob->code_end);
        g_autofree char *name = name_scope(listing, nmethod, site.scope);

        add_entry(listing, start, end, name);
        start = end;
    }

    g_autofree char *name = name_scope(listing, nmethod, SCOPE_NONE);

    add_entry(listing, start, blob->code_end, name);
}

static void add_stubs(struct listing *listing, const struct code_blob *blob)
{
    const GArray *routines = catalog_stub_routines(listing->catalog);
    uint64_t start = blob->code_start;
    char text[128];

    if (process_memory_read_string(listing->jvm->memory, blob->name, text, sizeof(text)))
        return;

    g_autofree char *name = g_utf8_make_valid(text, -1);

    for (guint i = 0; i < routines->len; i++) {
        const struct stub_routine *routine = &g_array_index(routines, struct stub_routine, i);

        if (start <= routine->start && routine->end <= blob->code_end) {
            add_entry(listing, start, routine->start, name);
            add_entry(listing, routine->start, routine->end, routine->name);
            start = routine->end;
        }
    }
    add_entry(listing, start, blob->code_end, name);
}

static void add_blob(const struct code_blob *blob, void *data)
{
    struct listing *listing = data;

    catalog_trim(listing->catalog);
    if (blob->is_nmethod)
        add_nmethod(listing, blob);
    else
        add_stubs(listing, blob);
}

GString *perf_map_build(const struct jvm *jvm, struct catalog *catalog,
                        const struct perf_map_style *style)
{
    g_autoptr(GString) name = g_string_new(NULL);
    struct listing listing = {jvm, catalog, style, .map = g_string_new(NULL), .name = name};

    code_cache_visit(jvm, add_blob, &listing);
    flush_entry(&listing);
    return listing.map;
}
