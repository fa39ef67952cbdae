/* Requests a file's unwind rows or symbols. The answers go to a callback, and are not cached. */
#include "bpf/walk/rows.h"
#include "symbols/file.h"

enum {
    MAX_REGISTER = 31
};

struct query {
    struct worker_job job;
    GList link; /* in the symbolizer's queries */
    struct symbol_file *file;
    GByteArray *patterns; /* NULL for rows */
    symbol_rows_fn *on_rows;
    symbol_find_fn *on_symbols;
    void *data;
    bool cancelled;
};

static bool prepare(struct worker_job *job, struct worker_request *request)
{
    const struct query *query = (struct query *)job;

    if (query->patterns)
        g_byte_array_append(request->body, query->patterns->data, query->patterns->len);
    return !query->cancelled && request->body->len <= PROTOCOL_MAX_REQUEST_BYTES &&
           file_prepare(query->file, query->patterns ? REQUEST_FIND : REQUEST_ROWS, request);
}

static bool rows_are_valid(const struct unwind_row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct unwind_rule *rule = &rows[i].rule;

        if ((i > 0 && rows[i].address <= rows[i - 1].address) || rule->kind >= UNWIND_KIND_COUNT ||
            rule->cfa_register > MAX_REGISTER || rule->operand > MAX_REGISTER)
            return false;
    }
    return count > 0 && rows[count - 1].rule.kind == UNWIND_NONE;
}

static void deliver_rows(const struct query *query, const struct cursor *body)
{
    const struct unwind_row *rows = (const struct unwind_row *)body->data;
    const size_t count = body->size / sizeof(*rows);

    query->on_rows(query->file, rows, rows_are_valid(rows, count) ? count : 0, query->data);
}

static void deliver_symbols(const struct query *query, struct cursor *body)
{
    g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(struct elf_symbol));

    while (cursor_remaining(body) > 0) {
        struct elf_symbol symbol;

        symbol.address = cursor_u64(body);
        symbol.size_bytes = cursor_u64(body);
        symbol.name = cursor_string(body);
        if (!body->failed)
            g_array_append_val(symbols, symbol);
    }
    query->on_symbols(query->file, (const struct elf_symbol *)(void *)symbols->data, symbols->len,
                      query->data);
}

static void complete(struct worker_job *job, struct worker_reply *reply)
{
    struct query *query = (struct query *)job;
    const bool wanted = !query->cancelled && reply->status != -ESHUTDOWN;

    if (file_review(query->file, reply)) {
        file_submit(query->file, job);
        return;
    }
    g_queue_unlink(&query->file->symbolizer->queries, &query->link);
    if (wanted && query->patterns)
        deliver_symbols(query, &reply->body);
    else if (wanted)
        deliver_rows(query, &reply->body);
    g_clear_pointer(&query->patterns, g_byte_array_unref);
    symbol_file_unref(query->file);
    g_free(query);
}

static const struct job_type query_type = {prepare, complete};

static void start(struct symbol_file *file, struct query question)
{
    struct query *query = g_memdup2(&question, sizeof(question));

    query->job.type = &query_type;
    /* A runtime is attached by its symbols, and that must happen while its process lives. */
    query->job.is_light = query->patterns != NULL;
    query->link.data = query;
    query->file = symbol_file_ref(file);
    g_queue_push_tail_link(&file->symbolizer->queries, &query->link);
    file_submit(file, &query->job);
}

void symbol_file_rows(struct symbol_file *file, symbol_rows_fn *done, void *data)
{
    start(file, (struct query){.on_rows = done, .data = data});
}

void symbol_file_find(struct symbol_file *file, const char *const *patterns, symbol_find_fn *done,
                      void *data)
{
    GByteArray *text = g_byte_array_new();

    for (; *patterns; patterns++)
        g_byte_array_append(text, (const guint8 *)*patterns, strlen(*patterns) + 1);
    start(file, (struct query){.patterns = text, .on_symbols = done, .data = data});
}

void symbolizer_cancel(struct symbolizer *symbolizer, const void *data)
{
    for (GList *link = symbolizer->queries.head; link; link = link->next) {
        struct query *query = link->data;

        query->cancelled |= query->data == data;
    }
}
