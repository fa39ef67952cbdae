/* Makes, merges and finishes lists of objects. */
#include "view/objects/objects.h"

#include <xxhash.h>

static void clear_user(void *user)
{
    g_clear_pointer(&((struct object_user *)user)->stack, stack_text_unref);
}

static int check(const struct selection *selection, struct error *error)
{
    if (selection->kind != KIND_OFFCPU && selection_has(selection, "kind"))
        return error_set(error, -EINVAL, "kind: only offcpu has objects");
    return 0;
}

static void init(void *answer)
{
    struct objects *objects = answer;
    objects->rows = ranking_new(sizeof(struct object_row), NULL);
    objects->stalls = ranking_new(sizeof(struct stall_row), NULL);
    objects->servers = ranking_new(sizeof(struct ranked), NULL);
    objects->waiters = ranking_new(sizeof(struct object_user), NULL);
    objects->holders = ranking_new(sizeof(struct object_user), clear_user);
}

static void clear(void *answer)
{
    struct objects *objects = answer;
    ranking_free(objects->rows);
    ranking_free(objects->stalls);
    ranking_free(objects->servers);
    ranking_free(objects->waiters);
    ranking_free(objects->holders);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

uint64_t object_id(const struct wait_object *object, const struct stored_process *process)
{
    uint64_t id = hash_text(object->name, hash_text(object->detail, object->type));
    return wait_object_is_private(object) ? hash_text(process->about.name, id) : id;
}

struct object_row *objects_row(struct objects *objects, const struct wait_object *object,
                               const struct stored_process *process)
{
    uint64_t id = object_id(object, process);
    struct object_row *row = ranking_row(objects->rows, (struct row_key){.numbers = {id}});
    if (!row->object) {
        row->id = id;
        row->object = object;
        row->process = process;
    }
    return row;
}

static void merge_row(void *sum_row, const void *term_row)
{
    struct object_row *sum = sum_row;
    const struct object_row *term = term_row;
    const struct object_row before = *sum;
    if (!sum->object || object_stalled_ns(term) > object_stalled_ns(sum)) {
        *sum = *term;
        sum->ranked = before.ranked;
    }
    sum->wait_ns = before.wait_ns + term->wait_ns;
    sum->idle_ns = before.idle_ns + term->idle_ns;
    sum->count = before.count + term->count;
}

static void merge_user(void *sum_row, const void *term_row)
{
    struct object_user *sum = sum_row;
    const struct object_user *term = term_row;
    if (sum->thread.name)
        return;
    sum->thread = term->thread;
    sum->function = term->function;
    sum->stack = term->stack ? stack_text_ref(term->stack) : NULL;
}

static void merge_stall(void *sum_row, const void *term_row)
{
    struct stall_row *sum = sum_row;
    const struct stall_row *term = term_row;
    *sum = (struct stall_row){sum->ranked,
                              sum->process ?: term->process,
                              term->object,
                              term->function,
                              term->reason,
                              sum->count + term->count,
                              sum->samples + term->samples};
}

static int merge(void *sum_data, const void *term_data, struct error *error)
{
    struct objects *sum = sum_data;
    const struct objects *term = term_data;
    ranking_merge(sum->rows, term->rows, merge_row);
    ranking_merge(sum->waiters, term->waiters, merge_user);
    ranking_merge(sum->holders, term->holders, merge_user);
    ranking_merge(sum->stalls, term->stalls, merge_stall);
    ranking_merge(sum->servers, term->servers, NULL);
    sum->stalled_ns += term->stalled_ns;
    return 0;
}

const GPtrArray *objects_rank(struct objects *objects)
{
    const GPtrArray *rows = ranking_rows(objects->rows);
    for (guint i = 0; i < rows->len; i++) {
        struct object_row *row = rows->pdata[i];
        double stalled_ns = object_stalled_ns(row);
        row->ranked.weight =
            ranking_weigh_wait(stalled_ns > 0 ? stalled_ns : row->idle_ns, stalled_ns > 0);
    }
    return ranking_sorted(objects->rows);
}

static struct object_row *row_of(const struct objects *objects, const struct object_user *user)
{
    return ranking_find(objects->rows, (struct row_key){.numbers = {user->ranked.key.numbers[0]}});
}

static int finish(void *answer, struct error *error)
{
    struct objects *objects = answer;
    const GPtrArray *waiters = ranking_sorted(objects->waiters);
    const GPtrArray *holders = ranking_sorted(objects->holders);
    for (guint i = waiters->len; i-- > 0;)
        row_of(objects, waiters->pdata[i])->function =
            ((const struct object_user *)waiters->pdata[i])->function;
    for (guint i = 0; i < holders->len; i++) {
        const struct object_user *holder = holders->pdata[i];
        struct object_row *row = row_of(objects, holder);
        if (!row)
            continue;
        row->held_ns += holder->ranked.weight;
        if (row->holder_count < OBJECT_HOLDERS)
            row->holders[row->holder_count++] = holder;
    }
    objects_rank(objects);
    return 0;
}

const struct view objects_view = {
    .name = "objects",
    .sources = STORE_FROM_WAITS | STORE_FROM_WAKERS,
    .title = "What threads waited on",
    .size = sizeof(struct objects),
    .limits = {[FORM_JSON] = 200, [FORM_TEXT] = 20},
    .check = check,
    .init = init,
    .clear = clear,
    .read = objects_read,
    .merge = merge,
    .finish = finish,
    .add_json = objects_add_json,
    .write_text = objects_write_text,
};
