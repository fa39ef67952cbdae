/* Findings on the threads that are still blocked: deadlocks, and other long stalls. */
#include "format/figures.h"
#include "view/common/own_frames.h"
#include "view/findings/patterns.h"
#include "view/findings/rules.h"
#include "view/findings/subject.h"

/* Holders are read one by one, so locks that change hands can seem to form a cycle for a moment. */
#define MIN_DEADLOCK_NS (1.0 * NS_PER_SECOND)
#define PROBABLE_DEADLOCK_NS (5.0 * NS_PER_SECOND)
#define LONG_BLOCK_NS (10.0 * NS_PER_SECOND)

enum {
    MAX_NAMED_THREADS = 8,
    MAX_DEADLOCKS = 5,
};

/* A process is known by its negated PID. */
static void *holder_key(uint32_t id, bool is_process)
{
    return GINT_TO_POINTER(is_process ? -(int)id : (int)id);
}

/* The blocked threads that wait for locks, by their IDs, and the longest of each process. */
static GHashTable *index_lock_waits(const struct inquiry *inquiry)
{
    GHashTable *waits = g_hash_table_new(NULL, NULL);
    const struct blocked_row *row;
    for (guint i = 0; (row = inquiry_row(inquiry->evidence->blocked->rows, i)); i++) {
        uint32_t pid = row->thread.process->about.pid;
        if (!row->lock || row->reason != REASON_LOCK || row->wait_ns < MIN_DEADLOCK_NS)
            continue;
        g_hash_table_insert(waits, holder_key(row->thread.tid, false), (void *)row);
        if (row->holder.tid != pid && !g_hash_table_contains(waits, holder_key(pid, true)))
            g_hash_table_insert(waits, holder_key(pid, true), (void *)row);
    }
    return waits;
}

static const struct blocked_row *holder_of(GHashTable *waits, const struct blocked_row *row)
{
    if (row->is_held_by_process &&
        (row->holder.tid == row->thread.process->about.pid || row->wait_ns < PROBABLE_DEADLOCK_NS))
        return NULL;
    return g_hash_table_lookup(waits, holder_key(row->holder.tid, row->is_held_by_process));
}

/* Its object's, or else its own. */
static void *explained_key(const struct blocked_row *row)
{
    return row->object ? (void *)object_id(row->object, row->thread.process) : (void *)row;
}

static void append_holder(GString *text, const char *lead, const struct blocked_row *row)
{
    g_autofree char *holder = g_strdup_printf(
        "%s (%s %u)", row->holder.name, row->is_held_by_process ? "PID" : "TID", row->holder.tid);
    g_string_append(text, lead);
    g_string_append(text, holder);
}

static char *length_text(double wait_ns, bool is_at_least)
{
    g_autofree char *length = figure_span(wait_ns);
    return g_strconcat(is_at_least ? "at least " : "", length, NULL);
}

static void append_wait(GString *text, const struct blocked_row *row)
{
    g_autofree char *place = frame_place(row->function);
    g_string_append_printf(text, " %s (TID %u) waits%s%s for %s", row->thread.name, row->thread.tid,
                           place ? " in " : "", place ?: "",
                           row->object ? row->object->name : "a lock");
    if (row->holder.tid == row->thread.tid && !row->is_held_by_process) {
        g_string_append(text, ", which it holds itself");
    } else if (row->holder.tid) {
        append_holder(text, ", which ", row);
        g_string_append(text, " holds");
    }
    g_string_append_c(text, '.');
}

static void set_subject(struct finding *finding, const struct blocked_row *row, double stake_ns)
{
    finding_set_function(finding, row->function);
    finding->process = row->thread.process;
    finding->stake_ns = stake_ns;
    finding->object = row->object ? g_strdup(row->object->name) : NULL;
}

/* It has lasted since the last of its threads blocked. */
static void report_deadlock(const struct inquiry *inquiry, const GPtrArray *rows)
{
    bool is_proven = true;
    const struct blocked_row *last = rows->pdata[0];
    g_autoptr(GString) waits = g_string_new(NULL);
    for (guint i = 0; i < rows->len; i++) {
        const struct blocked_row *row = rows->pdata[i];
        last = row->wait_ns < last->wait_ns ? row : last;
        is_proven &= row->holder.tid && !row->is_held_by_process;
        g_hash_table_add(inquiry->explained, explained_key(row));
        if (i < MAX_NAMED_THREADS)
            append_wait(waits, row);
    }
    g_autofree char *length = length_text(last->wait_ns, last->is_at_least);
    set_subject(
        inquiry_report(inquiry, 1, (struct finding_link){"offcpu", "blocked", "reason", "lock"},
                       "%u %s of %s %s %sbeen deadlocked for %s.%s%s", rows->len,
                       rows->len > 1 ? "threads" : "thread",
                       stored_process_title(last->thread.process), rows->len > 1 ? "have" : "has",
                       is_proven ? "" : "probably ", length, waits->str,
                       is_proven ? "" : " These locks do not record which thread holds them."),
        rows->pdata[0], rows->len * last->wait_ns);
}

/* Each thread has one holder, so a walk that meets its own mark has found a cycle. */
static void report_cycles(const struct inquiry *inquiry, GHashTable *waits)
{
    g_autoptr(GHashTable) marks = g_hash_table_new(NULL, NULL);
    const struct blocked_row *start;
    unsigned count = 0;
    for (guint i = 0;
         count < MAX_DEADLOCKS && (start = inquiry_row(inquiry->evidence->blocked->rows, i)); i++) {
        const struct blocked_row *row =
            g_hash_table_lookup(waits, holder_key(start->thread.tid, false));
        for (; row && !g_hash_table_contains(marks, row); row = holder_of(waits, row))
            g_hash_table_insert(marks, (void *)row, (void *)start);
        if (!row || g_hash_table_lookup(marks, row) != start)
            continue;
        g_autoptr(GPtrArray) cycle = g_ptr_array_new();
        for (; row && (!cycle->len || row != cycle->pdata[0]); row = holder_of(waits, row))
            g_ptr_array_add(cycle, (void *)row);
        report_deadlock(inquiry, cycle);
        count++;
    }
}

/* Threads of one process that are stuck on different locks, none of whose holders is known. */
static void report_suspects(const struct inquiry *inquiry)
{
    g_autoptr(GHashTable) by_process =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) locks = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) groups = g_ptr_array_new();
    const struct blocked_row *row;
    for (guint i = 0; (row = inquiry_row(inquiry->evidence->blocked->rows, i)); i++) {
        if (!row->lock || row->reason != REASON_LOCK || row->holder.tid ||
            row->wait_ns < PROBABLE_DEADLOCK_NS ||
            !g_hash_table_add(locks, (void *)(row->lock ^ (uintptr_t)row->thread.process << 16)))
            continue;
        GPtrArray *group = g_hash_table_lookup(by_process, row->thread.process);
        if (!group)
            g_hash_table_insert(by_process, (void *)row->thread.process, group = g_ptr_array_new());
        g_ptr_array_add(group, (void *)row);
        if (group->len == 2)
            g_ptr_array_add(groups, group);
    }
    for (guint i = 0; i < MIN(groups->len, MAX_DEADLOCKS); i++)
        report_deadlock(inquiry, groups->pdata[i]);
}

void find_deadlocks(const struct inquiry *inquiry)
{
    g_autoptr(GHashTable) waits = index_lock_waits(inquiry);
    report_cycles(inquiry, waits);
    report_suspects(inquiry);
}

/* A wait of format 1 has only its stack. Thousands of idle threads may share a few of those. */
static bool takes_lock(GHashTable *known, const struct blocked_row *row)
{
    void *taker;
    if (row->purpose != PURPOSE_UNKNOWN)
        return row->lock || row->reason == REASON_GIL;
    if (!g_hash_table_lookup_extended(known, row->stack, NULL, &taker)) {
        taker = (void *)patterns_lock_taker(row->stack);
        g_hash_table_insert(known, row->stack, taker);
    }
    return taker;
}

static bool is_explained(const struct inquiry *inquiry, const struct blocked_row *row)
{
    return g_hash_table_contains(inquiry->explained, explained_key(row));
}

static char *stall_text(const struct blocked_row *row)
{
    GString *text = g_string_new(NULL);
    g_autofree char *place = frame_place(row->function);
    if (row->object)
        g_string_printf(text, "on %s", row->object->name);
    else if (row->state == STATE_UNINTERRUPTIBLE)
        g_string_assign(text, "in an uninterruptible wait");
    else
        g_string_assign(text, "on a lock");
    if (!row->purpose && row->state != STATE_UNINTERRUPTIBLE)
        g_string_append_printf(text, " in %s", patterns_lock_taker(row->stack));
    else if (place)
        g_string_append_printf(text, ", in %s", place);
    if (row->holder.tid) {
        append_holder(text, ". ", row);
        g_string_append(text, " holds it");
    }
    return g_string_free(text, false);
}

void find_stuck_threads(const struct inquiry *inquiry)
{
    const struct blocked_row *longest = NULL;
    const struct blocked_row *row;
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    unsigned count = 0;
    double stake_ns = 0;
    for (guint i = 0; (row = inquiry_row(inquiry->evidence->blocked->rows, i)); i++) {
        bool is_stuck = row->wait_ns >= LONG_BLOCK_NS &&
                        (row->state == STATE_UNINTERRUPTIBLE || takes_lock(known, row)) &&
                        !is_explained(inquiry, row);
        stake_ns += is_stuck ? row->wait_ns : 0;
        if (is_stuck && count++ == 0)
            longest = row;
    }
    if (!longest)
        return;
    g_hash_table_add(inquiry->explained, explained_key(longest));

    g_autofree char *length = length_text(longest->wait_ns, longest->is_at_least);
    g_autofree char *stall = stall_text(longest);
    g_autofree char *process = subject_process_text(stored_process_title(longest->thread.process),
                                                    longest->thread.process->about.pid);
    g_autofree char *more = g_strdup_printf(" %u threads are stuck in all.", count);
    set_subject(inquiry_report(inquiry, 1,
                               (struct finding_link){"offcpu", "blocked", "reason",
                                                     wait_reason_names[longest->reason]},
                               "The thread %s of %s has been blocked for %s %s.%s",
                               longest->thread.name, process, length, stall, count > 1 ? more : ""),
                longest, stake_ns);
}
