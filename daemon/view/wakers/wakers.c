/* Makes, merges and finishes tables of wake-ups. */
#include "view/wakers/wakers.h"

#include <xxhash.h>

static void clear_row(void *data)
{
    struct wakeup_row *row = data;
    stack_text_unref(row->stack);
    stack_text_unref(row->waker_stack);
}

static void init(void *answer)
{
    ((struct wakers *)answer)->rows = ranking_new(sizeof(struct wakeup_row), clear_row);
}

static void clear(void *answer)
{
    ranking_free(((struct wakers *)answer)->rows);
}

/* Is equal for processes that share their rows. By default those are the ones with the same role in
 * the same cgroup: a pool of N workers would otherwise break into N² pairs. */
static uint64_t process_key(const struct selection *selection, const struct stored_process *process)
{
    if (!process)
        return 0;
    bool merges = selection_merges_processes(selection);
    const char *title =
        merges ? stored_process_name(process, selection) : stored_process_title(process);
    uint64_t key = XXH3_64bits(title, strlen(title));
    if (merges)
        return key;
    if (*process->about.role && !selection_has(selection, "group"))
        return XXH3_64bits_withSeed(process->about.cgroup, strlen(process->about.cgroup), key);
    return (uintptr_t)process;
}

static struct wakeup_row *row_like(struct wakers *wakers, const struct wakeup_row *like)
{
    const struct selection *selection = wakers->answer.selection;
    g_autofree char *name = selection_group_name(selection, like->thread.name);
    g_autofree char *waker_name =
        selection_group_name(selection, like->waker.process ? like->waker.name : "");
    g_autofree char *names = g_strconcat(name, "\n", waker_name, NULL);
    struct row_key key = {{process_key(selection, like->thread.process), like->stack->hash,
                           process_key(selection, like->waker.process), like->waker_stack->hash,
                           like->context, like->reason},
                          names};
    return ranking_row(wakers->rows, key);
}

void wakers_add(struct wakers *wakers, const struct wakeup_row *added)
{
    struct wakeup_row *row = row_like(wakers, added);
    if (!row->stack)
        *row = (struct wakeup_row){
            row->ranked,    added->thread, stack_text_ref(added->stack),      added->reason,
            added->context, added->waker,  stack_text_ref(added->waker_stack)};
    if (row->thread.tid != added->thread.tid)
        row->thread.tid = 0;
    if (row->waker.tid != added->waker.tid)
        row->waker.tid = 0;
    row->many_blocked |= added->many_blocked || row->thread.process != added->thread.process;
    row->many_wakers |= added->many_wakers || row->waker.process != added->waker.process;
    row->ranked.weight += added->ranked.weight;
    row->count += added->count;
    wakers->total_ns += added->ranked.weight;
}

static int merge(void *sum, const void *term, struct error *error)
{
    const GPtrArray *rows = ranking_rows(((const struct wakers *)term)->rows);
    for (guint i = 0; i < rows->len; i++)
        wakers_add(sum, rows->pdata[i]);
    return 0;
}

static void name_pool(struct wakers *wakers, struct stored_thread *thread)
{
    const struct selection *selection = wakers->answer.selection;
    if (selection->group != GROUP_POOL || thread->tid || !thread->process)
        return;
    g_autofree char *pool = selection_group_name(selection, thread->name);
    thread->name = ranking_keep_text(wakers->rows, pool);
}

/* Gives both sides of each row the names that are shown. */
static int finish(void *answer, struct error *error)
{
    struct wakers *wakers = answer;
    const GPtrArray *rows = ranking_sorted(wakers->rows);
    for (guint i = 0; i < MIN(rows->len, wakers->answer.limit); i++) {
        struct wakeup_row *row = rows->pdata[i];
        name_pool(wakers, &row->thread);
        name_pool(wakers, &row->waker);
        if (!row->waker.process)
            row->waker = (struct stored_thread){
                .name = row->context == STORE_WAKER_INTERRUPT ? "[interrupt]" : "[unknown]"};
    }
    return 0;
}

const struct view wakers_view = {
    .name = "wakers",
    .sources = STORE_FROM_WAKERS,
    .title = "Who woke these threads",
    .size = sizeof(struct wakers),
    .limits = {[FORM_JSON] = 200, [FORM_TEXT] = 10},
    .init = init,
    .clear = clear,
    .read = wakers_read,
    .merge = merge,
    .finish = finish,
    .add_json = wakers_add_json,
    .write_text = wakers_write_text,
};
