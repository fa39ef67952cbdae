/* Caches unwind rows and symbols by file content. They are requested from the symbol worker on
 * first use, and rows that go unused are dropped. */
#include "unwind/contents.h"

#include "base/clock.h"

/* BPF has its own copy of the rows that run, so the host's are needed only for new code. */
#define ROWS_IDLE_NS (2 * NS_PER_MINUTE)
#define ROWS_CROWDED_IDLE_NS (2 * NS_PER_SECOND)
enum {
    ROWS_BUDGET_BYTES = 24 << 20,
    MAX_UNMAPPED_CONTENTS = 1024
};

struct content {
    struct contents *owner;
    uint64_t id;
    uint32_t table;
    size_t module_count;
    uint64_t used_ns;
    struct row_table *rows;
    bool rows_asked;
    GPtrArray *searches;
};

struct symbol_search {
    struct contents *owner;
    const char *const *patterns;
    GArray *symbols; /* NULL until they have come */
};

struct contents {
    struct symbolizer *symbolizer;
    struct walk_maps *maps;
    void (*on_answer)(void *data);
    void *data;
    GHashTable *by_id;
    uint32_t last_table;
    uint64_t now_ns; /* of the last contents_expire() */
    size_t row_bytes;
    size_t unmapped_count;
};

static void free_search(void *data)
{
    struct symbol_search *search = data;

    symbolizer_cancel(search->owner->symbolizer, search);
    g_clear_pointer(&search->symbols, g_array_unref);
    g_free(search);
}

static void drop_rows(struct content *content)
{
    if (!content->rows)
        return;
    content->owner->row_bytes -= row_table_bytes(content->rows);
    g_clear_pointer(&content->rows, row_table_free);
    content->rows_asked = false;
}

static void free_content(void *data)
{
    struct content *content = data;

    symbolizer_cancel(content->owner->symbolizer, content);
    drop_rows(content);
    g_ptr_array_unref(content->searches);
    content->owner->unmapped_count--;
    g_free(content);
}

struct contents *contents_new(struct symbolizer *symbolizer, struct walk_maps *maps,
                              void (*on_answer)(void *data), void *data)
{
    struct contents *contents = g_new(struct contents, 1);

    *contents = (struct contents){
        .symbolizer = symbolizer,
        .maps = maps,
        .on_answer = on_answer,
        .data = data,
        .by_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_content),
        .now_ns = clock_monotonic_ns(),
    };
    return contents;
}

void contents_free(struct contents *contents)
{
    g_hash_table_unref(contents->by_id);
    g_free(contents);
}

struct content *contents_claim(struct contents *contents, uint64_t id)
{
    struct content *content = g_hash_table_lookup(contents->by_id, &id);

    if (!content) {
        content = g_new(struct content, 1);
        *content = (struct content){
            .owner = contents,
            .id = id,
            .table = ++contents->last_table,
            .searches = g_ptr_array_new_with_free_func(free_search),
        };
        g_hash_table_insert(contents->by_id, &content->id, content);
    } else if (content->module_count == 0) {
        contents->unmapped_count--;
    }
    content->module_count++;
    content->used_ns = contents->now_ns;
    return content;
}

void content_release(struct content *content)
{
    if (--content->module_count == 0)
        content->owner->unmapped_count++;
}

uint32_t content_table(const struct content *content)
{
    return content->table;
}

static void on_rows(struct symbol_file *file, const struct unwind_row *rows, size_t count,
                    void *data)
{
    struct content *content = data;

    content->rows = row_table_new(rows, count);
    content->used_ns = content->owner->now_ns;
    content->owner->row_bytes += row_table_bytes(content->rows);
    content->owner->on_answer(content->owner->data);
}

const struct row_table *content_rows(struct content *content, struct symbol_file *file)
{
    content->used_ns = content->owner->now_ns;
    if (!content->rows_asked) {
        content->rows_asked = true;
        symbol_file_rows(file, on_rows, content);
    }
    return content->rows;
}

static void clear_symbol(void *symbol)
{
    g_free((char *)((struct elf_symbol *)symbol)->name);
}

static void on_symbols(struct symbol_file *file, const struct elf_symbol *symbols, size_t count,
                       void *data)
{
    struct symbol_search *search = data;

    search->symbols = g_array_sized_new(FALSE, FALSE, sizeof(*symbols), count);
    g_array_set_clear_func(search->symbols, clear_symbol);
    for (size_t i = 0; i < count; i++) {
        struct elf_symbol copy = symbols[i];

        copy.name = g_strdup(copy.name);
        g_array_append_val(search->symbols, copy);
    }
    search->owner->on_answer(search->owner->data);
}

const GArray *content_symbols(struct content *content, struct symbol_file *file,
                              const char *const *patterns)
{
    GPtrArray *searches = content->searches;
    struct symbol_search *search;

    for (guint i = 0; i < searches->len; i++) {
        search = searches->pdata[i];
        if (search->patterns == patterns)
            return search->symbols;
    }
    search = g_new(struct symbol_search, 1);
    *search = (struct symbol_search){content->owner, patterns, NULL};
    g_ptr_array_add(searches, search);
    symbol_file_find(file, patterns, on_symbols, search);
    return NULL;
}

static gboolean expire_content(void *key, void *value, void *data)
{
    struct contents *contents = data;
    struct content *content = value;
    uint64_t idle_ns = contents->now_ns - content->used_ns;

    if (idle_ns > (contents->row_bytes > ROWS_BUDGET_BYTES ? ROWS_CROWDED_IDLE_NS : ROWS_IDLE_NS))
        drop_rows(content);
    if (content->module_count ||
        (idle_ns <= ROWS_IDLE_NS && contents->unmapped_count <= MAX_UNMAPPED_CONTENTS))
        return FALSE;
    walk_maps_drop_rows(contents->maps, content->table);
    return TRUE;
}

void contents_expire(struct contents *contents, uint64_t now_ns)
{
    contents->now_ns = now_ns;
    g_hash_table_foreach_remove(contents->by_id, expire_content, contents);
}

void contents_report(const struct contents *contents, json_t *status)
{
    json_object_update_new(status, json_pack("{sisI}", "row_tables",
                                             (int)g_hash_table_size(contents->by_id), "row_bytes",
                                             (json_int_t)contents->row_bytes));
}
