/* Batches lookups of addresses. A namer has one job, which is submitted again for as long as any
 * lookup is pending. */
#include "symbols/namer.h"

#include "base/clock.h"

static int compare_times(const void *left, const void *right, void *unused)
{
    const struct name_entry *a = left;
    const struct name_entry *b = right;

    return (a->key.time_ns > b->key.time_ns) - (a->key.time_ns < b->key.time_ns);
}

static bool prepare(struct worker_job *job, struct worker_request *request)
{
    struct namer *namer = (struct namer *)job;
    const struct name_entry *first = namer->open.head->data;

    if (first->key.time_ns != 0)
        g_queue_sort(&namer->open, compare_times, NULL);
    namer->in_flight = 0;
    for (GList *link = namer->open.head; link && namer->in_flight < PROTOCOL_MAX_QUESTIONS;
         link = link->next, namer->in_flight++) {
        const struct name_entry *entry = link->data;
        const struct question question = {entry->key.address, entry->key.time_ns};

        g_byte_array_append(request->body, (const guint8 *)&question, sizeof(question));
    }
    namer->asked_ns = clock_monotonic_ns();
    return namer->type->prepare(namer, request);
}

static const char *read_text(struct cursor *reply)
{
    const char *text = cursor_string(reply);

    reply->failed |= strlen(text) > PROTOCOL_MAX_NAME_BYTES;
    return text;
}

void answer_read(struct cursor *reply, struct name_answer *answer)
{
    answer->function_start = cursor_u64(reply);
    answer->function_end = cursor_u64(reply);
    answer->count = cursor_u64(reply);
    reply->failed |= answer->count > PROTOCOL_MAX_CHAIN;
    for (size_t i = 0; !reply->failed && i < answer->count; i++) {
        struct frame *frame = &answer->frames[i];

        *frame = (struct frame){.flags = i > 0 ? FRAME_INLINED : 0};
        frame->line = cursor_u32(reply);
        frame->first_line = cursor_u32(reply);
        frame->name = read_text(reply);
        frame->file = read_text(reply);
    }
    if (reply->failed)
        answer->function_start = answer->function_end = answer->count = 0;
}

static void close_question(struct namer *namer, struct cursor *body)
{
    struct name_entry *entry = g_queue_pop_head_link(&namer->open)->data;
    struct name_answer answer;

    answer.address = entry->key.address;
    answer.scratch = NULL;
    answer_read(body, &answer);
    namer->type->finish(namer, &answer);
    name_cache_answer(namer->symbolizer->names, entry, answer.function_start, answer.function_end,
                      answer.frames, answer.count);
    entry->as_of_ns = MAX(entry->as_of_ns, namer->asked_ns);
    g_free(answer.scratch);
}

static void complete(struct worker_job *job, struct worker_reply *reply)
{
    struct namer *namer = (struct namer *)job;
    size_t count = reply->status == -ESHUTDOWN ? namer->open.length : namer->in_flight;

    if (namer->type->review(namer, reply))
        count = 0;
    name_cache_trim(namer->symbolizer->names);
    namer->symbolizer->counters[COUNT_NAMES_ASKED] += count;
    while (count-- > 0)
        close_question(namer, &reply->body);
    if (namer->open.head) {
        namer->job.can_wait = false;
        namer->type->submit(namer);
        return;
    }
    namer->busy = false;
    namer->type->idle(namer);
}

static const struct job_type job_type = {prepare, complete};

void namer_init(struct namer *namer, const struct namer_type *type, struct symbolizer *symbolizer)
{
    *namer = (struct namer){.job.type = &job_type,
                            .type = type,
                            .symbolizer = symbolizer,
                            .serial = symbolizer_next_serial(symbolizer)};
}

const struct frame_chain *namer_lookup(struct namer *namer, uint64_t address, uint64_t time_ns,
                                       uint64_t fresh_ns)
{
    struct name_cache *cache = namer->symbolizer->names;
    const struct name_key key = {namer->serial, address, time_ns};
    const bool is_timeless = time_ns == 0 && fresh_ns == 0;
    const struct frame_chain *recent = is_timeless ? name_cache_get_recent(cache, &key) : NULL;
    bool is_new;

    if (recent)
        return recent;

    struct name_entry *entry = name_cache_get(cache, &key, &is_new);

    if (!is_new && (!entry->chain || entry->as_of_ns >= fresh_ns))
        return entry->chain;
    if (!is_new)
        name_cache_reopen(cache, entry);
    entry->as_of_ns = fresh_ns; /* so that a time in the future is answered too */
    g_queue_push_tail_link(&namer->open, &entry->link);
    if (!namer->busy) {
        namer->job.can_wait = namer->symbolizer->gathers && is_timeless && namer->asked_ns;
        namer->type->submit(namer);
        namer->busy = true;
    }
    return NULL;
}
