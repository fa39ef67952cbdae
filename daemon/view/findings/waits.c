/* Findings on where one program's work stalled. */
#include <math.h>

#include "format/figures.h"
#include "view/common/own_frames.h"
#include "view/findings/patterns.h"
#include "view/findings/rules.h"

#define MIN_SHARE (2 * NOTABLE_SHARE) /* of the program's working time */
#define MIN_SPAN_SHARE 0.02           /* every program waits for disks and peers now and then */
/* Brief waits are how a healthy program uses a disk or a peer. They are trouble only if one is this
 * long, or so many times as long as earlier. */
#define SLOW_WAIT_NS (10.0 * NS_PER_MS)
#define SLOWER_FACTOR 3.0
/* So are brief waits on a lock or a disk, if there is one for this much of the time. */
#define STEADY_SPAN_SHARE 0.5

#define SLOW_PEER_NS (20.0 * NS_PER_MS)

enum {
    MIN_LOOP_WAITS = 10
};

static double each_ns(const struct program_wait *wait)
{
    return wait->ranked.weight / MAX(wait->count, 1);
}

static bool is_notable(const struct inquiry *inquiry, const struct program_wait *wait,
                       double stake_ns, double span_share)
{
    const struct program *program = inquiry->program;
    /* A process of a moment is judged against the range, and not against its own life. */
    double span_ns = MAX(program->span_ns, inquiry->evidence->programs.span_ns / 4);

    return stake_ns >= MAX(MIN_DELAY_NS, span_share * span_ns) &&
           stake_ns >= MIN_SHARE * program->ranked.weight &&
           program_wait_is_well_sampled(wait, &inquiry->evidence->answer.quality);
}

static bool is_of_type(const struct program_wait *wait, enum object_type type)
{
    return wait->place->object && wait->place->object->type == type;
}

static const struct object_row *row_of(const struct inquiry *inquiry,
                                       const struct program_wait *wait)
{
    return wait->place->object ? ranking_find(inquiry->evidence->objects->rows, wait->ranked.key)
                               : NULL;
}

static void append_place(GString *text, const struct frame *function)
{
    g_autofree char *place = frame_place(function);
    if (place)
        g_string_append_printf(text, " in %s", place);
}

static const struct frame *holding_function(const struct object_row *row)
{
    return row && row->holder_count && !patterns_hides_inlining(row->holders[0]->stack)
               ? row->holders[0]->function
               : NULL;
}

static void append_holder(GString *text, const struct object_row *row)
{
    if (!row->holder_count)
        return;
    /* Threads of a pool hold it in the same function under different names. */
    const struct object_user *top = row->holders[0];
    double held_ns = 0;
    size_t threads = 0;
    for (size_t i = 0; i < row->holder_count; i++) {
        const struct frame *function = row->holders[i]->function;
        if (i > 0 &&
            !(function && top->function && g_str_equal(function->name, top->function->name)))
            continue;
        held_ns += row->holders[i]->ranked.weight;
        threads++;
    }
    g_string_append_printf(text, " It was held by %s%s", top->thread.name,
                           threads > 1 ? " and others" : "");
    append_place(text, top->function);
    if (top->function && !holding_function(row))
        g_string_append(text, ", or in a method inlined there,");
    g_string_append_printf(text, " for %s%.0f%% of that time.",
                           threads == OBJECT_HOLDERS ? "at least " : "",
                           100 * held_ns / row->held_ns);
}

/* "Threads of shop waited 3 s for X in f (a.c:1), 80% of their working time." */
static char *describe_wait(const struct inquiry *inquiry, const struct program_wait *wait,
                           const char *what, double share)
{
    const struct stall_row *place = wait->place;
    const struct object_row *row = row_of(inquiry, wait);
    g_autofree char *length = figure_nanoseconds(wait->ranked.weight);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Threads of %s waited %s for %s", stored_process_title(place->process),
                    length, what);
    if (place->reason != REASON_GIL &&
        !(place->function && g_str_has_suffix(what, place->function->name)))
        append_place(text, place->function);
    if (text->str[text->len - 1] == ',')
        g_string_truncate(text, text->len - 1);
    g_string_append_printf(text, ", %.0f%% of their working time.", 100 * share);
    if (row)
        append_holder(text, row);
    for (size_t i = 0; row && i < row->chain_length; i++) {
        g_autofree char *step = chain_step_text(&row->chain[i]);
        g_string_append_printf(text, " %s %s.", i ? "In turn," : "Meanwhile", step);
    }
    return g_string_free(text, false);
}

static struct finding_link link_to(const struct inquiry *inquiry, const struct stall_row *place)
{
    if (place->object)
        return finding_link_to_object(place->object, inquiry->evidence->objects->rows);
    return (struct finding_link){"offcpu", "functions --kind offcpu --hide-idle", "reason",
                                 wait_reason_names[place->reason]};
}

/* `steady_share` is the part of the time from which even brief waits are trouble. */
static struct finding *report_wait(const struct inquiry *inquiry, const struct program_wait *wait,
                                   const char *what, double steady_share)
{
    const struct program *program = inquiry->program;
    const struct stall_row *place = wait->place;
    const struct object_row *row = row_of(inquiry, wait);
    const struct program_wait *earlier =
        comparison_find_wait(inquiry->evidence->comparison, program, wait);
    bool is_slower =
        earlier &&
        program_wait_is_well_sampled(
            earlier, &inquiry->evidence->comparison->earlier.objects->answer.quality) &&
        each_ns(wait) >= SLOWER_FACTOR * each_ns(earlier);
    double share = wait->ranked.weight / program->ranked.weight;
    g_autofree char *text = describe_wait(inquiry, wait, what, share);
    struct finding *finding = inquiry_report(inquiry, share, link_to(inquiry, place), "%s", text);

    if (is_slower) {
        g_autofree char *each = figure_nanoseconds(each_ns(earlier));
        finding_add_sentence(finding, g_strdup_printf("Earlier, such a wait took %s.", each));
    }
    if (!is_slower && each_ns(wait) < SLOW_WAIT_NS &&
        wait->ranked.weight < steady_share * program->span_ns)
        finding->severity = FINDING_REMARK;
    finding_set_function(finding, holding_function(row) ?: place->function);
    finding->process = place->process;
    finding->stake_ns = wait->ranked.weight;
    finding->object = place->object ? g_strdup(place->object->name) : NULL;
    finding->waited_on = row;
    return finding;
}

void find_locks(const struct inquiry *inquiry)
{
    const struct program_wait *wait;
    for (guint i = 0; (wait = program_wait_at(inquiry->program, i)); i++) {
        if (!is_of_type(wait, OBJECT_LOCK) || wait->place->reason == REASON_GIL ||
            !is_notable(inquiry, wait, wait->ranked.weight, 0) ||
            g_hash_table_contains(inquiry->explained, (void *)wait->ranked.key.numbers[0]))
            continue;
        const char *name = wait->place->object->name;
        g_autofree char *what = g_strconcat(strstr(name, " lock") ? "" : "the lock ", name, NULL);
        report_wait(inquiry, wait, what, STEADY_SPAN_SHARE);
    }
}

/* Without objects, as in format 1 or under `--disable objects`, a lock is known by its stack. */
void find_nameless_lock(const struct inquiry *inquiry)
{
    const struct wakers *wakers = inquiry->evidence->wakers;
    const struct wakeup_row *first = NULL;
    const struct wakeup_row *row;
    const char *taker = NULL;
    double wait_ns = 0;
    if (ranking_rows(inquiry->evidence->objects->rows)->len)
        return;
    for (guint i = 0; i < wakers->answer.limit && (row = inquiry_row(wakers->rows, i)); i++) {
        const char *found = row->reason == REASON_LOCK ? patterns_lock_taker(row->stack) : NULL;
        first = taker ? first : row;
        taker = taker ?: found;
        if (found && g_str_equal(found, taker))
            wait_ns += row->ranked.weight;
    }
    if (!taker || !first || wait_ns < MIN_DELAY_NS)
        return;
    const struct program *program =
        programs_find(&inquiry->evidence->programs, first->thread.process->about.name);
    double share = wait_ns / (wait_ns + (program ? program->on_cpu_ns : 0));
    g_autofree char *wait = figure_nanoseconds(wait_ns);
    if (share < MIN_SHARE)
        return;
    struct finding *finding =
        inquiry_report(inquiry, share, (struct finding_link){"wakers", "wakers", "reason", "lock"},
                       "Threads waited %s for a lock in %s.", wait, taker);
    finding->stake_ns = wait_ns;
    finding->process = first->thread.process;
    finding->function = g_strdup(taker);
}

void find_gil(const struct inquiry *inquiry)
{
    const struct program_wait *wait;
    for (guint i = 0; (wait = program_wait_at(inquiry->program, i)); i++)
        if (wait->place->reason == REASON_GIL && is_notable(inquiry, wait, wait->ranked.weight, 0))
            report_wait(inquiry, wait, "the GIL", STEADY_SPAN_SHARE);
}

static bool is_on_disk(const struct program_wait *wait)
{
    return is_of_type(wait, OBJECT_FILE) && wait->place->reason != REASON_POLL;
}

/* The waits on all files of the device that has the worst one, as one. */
static struct program_wait find_device(const struct program *program, unsigned *files)
{
    struct program_wait device = {0};
    const struct program_wait *wait;
    for (guint i = 0; (wait = program_wait_at(program, i)); i++) {
        if (!is_on_disk(wait) || (device.place && !g_str_equal(wait->place->object->detail,
                                                               device.place->object->detail)))
            continue;
        device.ranked.key = device.place ? device.ranked.key : wait->ranked.key;
        device.place = device.place ?: wait->place;
        device.ranked.weight += wait->ranked.weight;
        device.count += wait->count;
        device.samples += wait->samples;
        (*files)++;
    }
    return device;
}

/* The time lost on the locks whose holders wait for that device. */
static double behind_device_ns(const struct inquiry *inquiry, const struct wait_object *file)
{
    const struct program_wait *wait;
    double wait_ns = 0;
    for (guint i = 0; (wait = program_wait_at(inquiry->program, i)); i++) {
        const struct object_row *row = is_of_type(wait, OBJECT_LOCK) ? row_of(inquiry, wait) : NULL;
        const struct wait_object *end =
            row && row->chain_length ? row->chain[row->chain_length - 1].object : NULL;
        if (end && end->type == OBJECT_FILE && g_str_equal(end->detail, file->detail))
            wait_ns += wait->ranked.weight;
    }
    return wait_ns;
}

/* A lock's holders may well wait for a healthy disk. Only a slow one is to blame for their lock. */
void find_disk(const struct inquiry *inquiry)
{
    unsigned files = 0;
    struct program_wait device = find_device(inquiry->program, &files);
    if (!device.place)
        return;
    const struct wait_object *file = device.place->object;
    bool is_slow = each_ns(&device) >= SLOW_WAIT_NS;
    if (!is_notable(inquiry, &device,
                    device.ranked.weight + (is_slow ? behind_device_ns(inquiry, file) : 0),
                    MIN_SPAN_SHARE))
        return;
    g_autofree char *each = figure_nanoseconds(each_ns(&device));
    g_autofree char *what = g_strdup_printf("the device %s, %s at a time, %s %s", file->detail,
                                            each, files > 1 ? "most of it on" : "on", file->name);
    report_wait(inquiry, &device, what, STEADY_SPAN_SHARE)->is_slow_disk = is_slow;
}

static char *describe_peer(const struct program_wait *wait)
{
    static const char *const leads[OBJECT_TYPES] = {
        [OBJECT_PIPE] = "the other end of ", [OBJECT_PROCESS] = "its child "};
    const struct wait_object *object = wait->place->object;
    g_autofree char *each = figure_nanoseconds(each_ns(wait));
    const char *lead = object && object->type == OBJECT_SOCKET && *object->detail ? "clients of "
                       : object ? leads[object->type]
                                : NULL;
    return g_strdup_printf("%s%s, %s at a time,", lead ?: "", program_wait_name(wait), each);
}

static bool has_no_idle_thread(const struct program *program)
{
    return program->takes_requests &&
           program->blocked_ns - program->stalled_ns < MIN_SHARE * program->ranked.weight;
}

void find_downstream(const struct inquiry *inquiry)
{
    const struct program_wait *wait;
    for (guint i = 0; (wait = program_wait_at(inquiry->program, i)); i++) {
        if (!wait->place->object || is_of_type(wait, OBJECT_LOCK) ||
            is_of_type(wait, OBJECT_FILE) ||
            !is_notable(inquiry, wait, wait->ranked.weight, MIN_SPAN_SHARE))
            continue;
        g_autofree char *what = describe_peer(wait);
        struct finding *finding = report_wait(inquiry, wait, what, INFINITY);
        if (finding->severity == FINDING_REMARK && has_no_idle_thread(inquiry->program)) {
            finding->severity = FINDING_DELAY;
            finding_add_sentence(
                finding, g_strdup_printf("Each is brief, but there were %.0f a second, and no "
                                         "thread was left for the next request.",
                                         wait->count * NS_PER_SECOND / inquiry->program->span_ns));
        }
        /* That is what a shell or a build is for. */
        if (!is_of_type(wait, OBJECT_SOCKET) && !inquiry->program->is_server)
            finding->severity = FINDING_REMARK;
    }
}

static bool is_loops_socket(const struct inquiry *inquiry, const struct object_row *row)
{
    return row->object->type == OBJECT_SOCKET && row->reason == REASON_POLL && row->count > 0 &&
           g_str_equal(row->process->about.name, inquiry->program->name);
}

/* An event loop waits for answers as it does for work, but each wait has the socket that ended it.
 * A loop that its clients wake has time to spare. One that a peer wakes, after long waits, and
 * whose clients follow at once, has all of them waiting for that peer. */
void find_loops_peer(const struct inquiry *inquiry)
{
    const struct program *program = inquiry->program;
    const struct object_row *peer = NULL;
    const struct object_row *row;
    double clients_ns = 0;
    double clients = 0;
    for (guint i = 0; (row = inquiry_row(inquiry->evidence->objects->rows, i)); i++) {
        if (!is_loops_socket(inquiry, row))
            continue;
        clients_ns += *row->object->detail ? row->idle_ns : 0;
        clients += *row->object->detail ? row->count : 0;
        if (!*row->object->detail && (!peer || row->idle_ns > peer->idle_ns))
            peer = row;
    }
    if (!peer || peer->idle_ns < STEADY_SPAN_SHARE * program->span_ns ||
        peer->idle_ns < SLOW_PEER_NS * peer->count || clients_ns > MIN_SHARE * peer->idle_ns ||
        peer->count < MIN_LOOP_WAITS)
        return;
    g_autofree char *length = figure_nanoseconds(peer->idle_ns);
    struct finding *finding = inquiry_report(
        inquiry, peer->idle_ns / (peer->idle_ns + program->ranked.weight),
        finding_link_to_object(peer->object, inquiry->evidence->objects->rows),
        "The event loop of %s had nothing to do but wait for %s, for %s. That peer is slow to "
        "answer, unless it sends of its own accord, as to a subscriber.",
        program->title, peer->object->name, length);
    finding->stake_ns = peer->idle_ns;
    finding->object = g_strdup(peer->object->name);
    finding->is_loops_wait = true;
    if (!clients && !program->takes_requests)
        finding->severity = FINDING_REMARK;
}

/* Work that stalled on no object: in a sleep, on a condition, in page faults. */
void find_stalls(const struct inquiry *inquiry)
{
    const struct program_wait *wait;
    for (guint i = 0; (wait = program_wait_at(inquiry->program, i)); i++) {
        enum wait_reason reason = wait->place->reason;
        if (wait->place->object || reason == REASON_GC || reason == REASON_GIL ||
            !is_notable(inquiry, wait, wait->ranked.weight, NOTABLE_SHARE))
            continue;
        g_autofree char *what = describe_peer(wait);
        report_wait(inquiry, wait, what, STEADY_SPAN_SHARE);
    }
}
