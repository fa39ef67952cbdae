/* Code shared by all jobs about a file: deferring them until it is open, and counting how often it
 * has killed or stalled a worker. */
#include "base/log.h"
#include "symbols/file.h"

enum {
    MAX_DISTRUSTED_FILES = 4096
};

void file_submit(struct symbol_file *file, struct worker_job *job)
{
    job->link = (GList){.data = job};
    if (file->is_opening)
        g_queue_push_tail_link(&file->deferred, &job->link);
    else
        workers_submit(file->symbolizer->workers, job, file->weight_bytes);
}

/* Counted by content, so that twenty copies of a bad file kill no more workers than one. */
static enum file_distrust distrust_of(const struct symbol_file *file)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(file->symbolizer->distrusted,
                                                GSIZE_TO_POINTER(file->description.layout.id)));
}

static void raise_distrust(struct symbol_file *file)
{
    struct symbolizer *symbolizer = file->symbolizer;
    const bool has_dwarf = file->description.has_dwarf || file->parts[PART_DEBUG] >= 0;
    const enum file_distrust distrust =
        has_dwarf && distrust_of(file) == DISTRUST_NONE ? DISTRUST_DWARF : DISTRUST_ALL;

    if (g_hash_table_size(symbolizer->distrusted) == MAX_DISTRUSTED_FILES)
        g_hash_table_remove_all(symbolizer->distrusted);
    g_hash_table_insert(symbolizer->distrusted, GSIZE_TO_POINTER(file->description.layout.id),
                        GUINT_TO_POINTER(distrust));
    if (distrust == DISTRUST_DWARF) {
        symbolizer->counters[COUNT_FILES_WITHOUT_DWARF]++;
        log_warning("the DWARF of %s is damaged or too large; its frames will have no lines",
                    file->path);
    } else {
        symbolizer->counters[COUNT_FILES_ABANDONED]++;
        log_warning("%s is damaged or too large; its frames will have no names", file->path);
    }
}

bool file_prepare(struct symbol_file *file, enum request_type type, struct worker_request *request)
{
    const enum file_distrust distrust = distrust_of(file);

    request->header.type = type;
    request->header.key = file->key;
    request->header.flags = distrust == DISTRUST_DWARF ? REQUEST_WITHOUT_DWARF : 0;
    for (size_t i = 0; i < PART_COUNT && file->parts[i] >= 0; i++)
        request_add_fd(request, file->parts[i]);
    return distrust != DISTRUST_ALL && file->description.layout.segment_count > 0 &&
           request->header.fd_count > 0;
}

bool file_review(struct symbol_file *file, const struct worker_reply *reply)
{
    file->held_by_worker |= (reply->flags & REPLY_HOLDS_FILE) != 0;
    file->symbolizer->counters[COUNT_FILES_PARSED] += (reply->flags & REPLY_PARSED) != 0;
    if (reply->was_fatal)
        raise_distrust(file);
    return reply->was_fatal;
}
