/* Findings on the objects at which work stalled. */
#include "view/findings/waits.h"

#include "format/figures.h"
#include "view/common/own_frames.h"
#include "view/findings/patterns.h"

#define MIN_SHARE (2 * NOTABLE_SHARE)
#define MIN_RANGE_SHARE 0.02 /* every program waits for disks and peers now and then */
#define SLOW_DISK_NS (10.0 * NS_PER_MS)

enum {
    MAX_OF_A_TYPE = 3
};

/* The time in which the threads of the program that waited had work: running, queued or stalled.
 * What other programs did has no bearing on whether this one was held up. */
static double working_ns(const struct inquiry *inquiry, const struct object_row *object)
{
    const char *program = object->process->about.name;
    const struct ranked *stalled =
        ranking_find(inquiry->evidence->objects->programs, (struct row_key){.text = program});
    const GPtrArray *processes = ranking_rows(inquiry->evidence->processes->rows);
    double sum_ns = stalled ? stalled->weight : 0;
    for (guint i = 0; i < processes->len; i++) {
        const struct process_row *row = processes->pdata[i];
        if (g_str_equal(row->latest->about.name, program))
            sum_ns += row->ranked.weight + (double)row->runnable_ns;
    }
    return MAX(sum_ns, object_stalled_ns(object));
}

static bool is_notable(const struct inquiry *inquiry, const struct object_row *row, double wait_ns,
                       double range_share)
{
    double covered_ns = (double)inquiry->evidence->answer.quality.covered_ns;
    return wait_ns >= MAX(MIN_DELAY_NS, range_share * covered_ns) &&
           wait_ns >= MIN_SHARE * working_ns(inquiry, row);
}

static void append_place(GString *text, const struct frame *function)
{
    g_autofree char *place = frame_place(function);
    if (place)
        g_string_append_printf(text, " in %s", place);
}

/* "Threads waited 3 s for X in f (a.c:1), 80% of their working time." */
static GString *describe_wait(const struct inquiry *inquiry, const struct object_row *row,
                              double wait_ns, const char *what)
{
    g_autofree char *wait = figure_nanoseconds(wait_ns);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Threads of %s waited %s for %s", stored_process_title(row->process),
                    wait, what);
    if (row->reason != REASON_GIL &&
        !(row->function && g_str_has_suffix(what, row->function->name)))
        append_place(text, row->function);
    g_string_append_printf(text, ", %.0f%% of their working time.",
                           100 * MIN(wait_ns / working_ns(inquiry, row), 1));
    return text;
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
    g_string_append_printf(text, " for %s%.0f%% of that time.",
                           threads == OBJECT_HOLDERS ? "at least " : "",
                           100 * held_ns / row->held_ns);
}

static void report_object(const struct inquiry *inquiry, const struct object_row *row,
                          double wait_ns, const char *what)
{
    g_autoptr(GString) text = describe_wait(inquiry, row, wait_ns, what);
    append_holder(text, row);
    for (size_t i = 0; i < row->chain_length; i++) {
        g_autofree char *step = chain_step_text(&row->chain[i]);
        g_string_append_printf(text, " %s %s.", i ? "In turn," : "Meanwhile", step);
    }
    g_autofree char *escaped = g_regex_escape_string(row->object->name, -1);
    g_autofree char *pattern = g_strdup_printf("^%s$", escaped);
    struct finding_link link = {"offcpu", "object",
                                ranking_keep_text(inquiry->evidence->objects->rows, pattern)};
    struct finding *finding =
        inquiry_report(inquiry, wait_ns / working_ns(inquiry, row), link, "%s", text->str);
    const struct frame *function =
        row->holder_count && row->holders[0]->function ? row->holders[0]->function : row->function;
    g_hash_table_add(inquiry->explained, (void *)row->id);
    finding->stake_ns = wait_ns;
    finding->object = g_strdup(row->object->name);
    finding->function = frame_function(function);
}

static bool is_of_type(const struct object_row *row, enum object_type type)
{
    return row->object->type == type && object_stalled_ns(row) > 0;
}

/* Without objects, as in format 1 or under `--disable objects`, a lock is known by its stack. */
static void find_nameless_lock(const struct inquiry *inquiry)
{
    const struct wakers *wakers = inquiry->evidence->wakers;
    const struct wakeup_row *row;
    const char *taker = NULL;
    double wait_ns = 0;
    for (guint i = 0; i < wakers->answer.limit && (row = inquiry_row(wakers->rows, i)); i++) {
        const char *found = row->reason == REASON_LOCK ? patterns_lock_taker(row->stack) : NULL;
        taker = taker ?: found;
        if (found && g_str_equal(found, taker))
            wait_ns += row->ranked.weight;
    }
    double share = wait_ns / (wait_ns + inquiry->on_cpu_ns + 1);
    g_autofree char *wait = figure_nanoseconds(wait_ns);
    if (wait_ns >= MIN_DELAY_NS && share >= MIN_SHARE)
        inquiry_report(inquiry, share, (struct finding_link){"wakers", "reason", "lock"},
                       "Threads waited %s for a lock in %s.", wait, taker)
            ->stake_ns = wait_ns;
}

static bool is_explained(const struct inquiry *inquiry, const struct object_row *row)
{
    return g_hash_table_contains(inquiry->explained, (void *)row->id);
}

void find_lock(const struct inquiry *inquiry)
{
    const struct object_row *row;
    unsigned count = 0;
    for (guint i = 0;
         count < MAX_OF_A_TYPE && (row = inquiry_row(inquiry->evidence->objects->rows, i)); i++) {
        if (!is_of_type(row, OBJECT_LOCK) || row->reason == REASON_GIL)
            continue;
        count++;
        g_autofree char *what = g_strconcat("the lock ", row->object->name, NULL);
        if (is_notable(inquiry, row, object_stalled_ns(row), 0) && !is_explained(inquiry, row))
            report_object(inquiry, row, object_stalled_ns(row),
                          strstr(row->object->name, " lock") ? what + strlen("the lock ") : what);
    }
    if (!ranking_rows(inquiry->evidence->objects->rows)->len)
        find_nameless_lock(inquiry);
}

void find_gil(const struct inquiry *inquiry)
{
    const struct object_row *row;
    for (guint i = 0; (row = inquiry_row(inquiry->evidence->objects->rows, i)); i++)
        if (row->reason == REASON_GIL && is_notable(inquiry, row, object_stalled_ns(row), 0))
            report_object(inquiry, row, object_stalled_ns(row), "the GIL");
}

struct device_waits {
    const struct object_row *worst;
    double wait_ns;
    double count;
    unsigned files;
};

/* The files of the device that has the worst one. */
static struct device_waits find_device(const struct inquiry *inquiry)
{
    struct device_waits device = {0};
    const struct object_row *row;
    for (guint i = 0; (row = inquiry_row(inquiry->evidence->objects->rows, i)); i++) {
        if (!is_of_type(row, OBJECT_FILE) || row->reason == REASON_POLL ||
            (device.worst && !g_str_equal(row->object->detail, device.worst->object->detail)))
            continue;
        device.worst = device.worst ?: row;
        device.wait_ns += object_stalled_ns(row);
        device.count += row->count;
        device.files++;
    }
    return device;
}

static bool leads_to(const struct object_row *row, const char *object)
{
    for (size_t i = 0; i < row->chain_length; i++)
        if (row->chain[i].object && g_strcmp0(row->chain[i].object->name, object) == 0)
            return true;
    return false;
}

/* The time lost on the locks whose holders wait for that file. */
static double behind_file_ns(const struct inquiry *inquiry, const struct object_row *file)
{
    const struct object_row *row;
    double wait_ns = 0;
    for (guint i = 0; (row = inquiry_row(inquiry->evidence->objects->rows, i)); i++)
        if (is_of_type(row, OBJECT_LOCK) && leads_to(row, file->object->name))
            wait_ns += object_stalled_ns(row);
    return wait_ns;
}

/* A lock's holders may well wait for a healthy disk. Only a slow one is to blame for their lock. */
void find_disk(const struct inquiry *inquiry)
{
    struct device_waits device = find_device(inquiry);
    if (!device.worst)
        return;
    double each_ns = device.wait_ns / MAX(device.count, 1);
    double stake_ns =
        device.wait_ns + (each_ns >= SLOW_DISK_NS ? behind_file_ns(inquiry, device.worst) : 0);
    if (!is_notable(inquiry, device.worst, stake_ns, MIN_RANGE_SHARE))
        return;
    const struct wait_object *file = device.worst->object;
    g_autofree char *each = figure_nanoseconds(each_ns);
    g_autofree char *what =
        g_strdup_printf("the device %s, %s at a time, %s %s", file->detail, each,
                        device.files > 1 ? "most of it on" : "on", file->name);
    report_object(inquiry, device.worst, device.wait_ns, what);
    GArray *found = inquiry->evidence->found;
    g_array_index(found, struct finding, found->len - 1).stake_ns = stake_ns;
}

/* A wait for a peer whose own trouble has a finding is listed after that one. */
static void put_causes_first(const struct inquiry *inquiry, const struct object_row *row)
{
    GArray *found = inquiry->evidence->found;
    struct finding *symptom = NULL;
    double stake_ns = object_stalled_ns(row);
    for (guint i = 0; i < found->len; i++) {
        struct finding *finding = &g_array_index(found, struct finding, i);
        if (g_strcmp0(finding->object, row->object->name) == 0)
            symptom = finding;
        else if (leads_to(row, finding->object))
            stake_ns = MIN(stake_ns, finding->stake_ns - 1);
    }
    if (symptom)
        symptom->stake_ns = stake_ns;
}

static bool is_awaited_by_another(const struct inquiry *inquiry, const struct object_row *cause)
{
    const GPtrArray *rows = ranking_rows(inquiry->evidence->objects->rows);
    for (guint i = 0; i < MIN(rows->len, MAX_OF_A_TYPE); i++)
        if (leads_to(rows->pdata[i], cause->object->name) && is_explained(inquiry, rows->pdata[i]))
            return true;
    return false;
}

void find_downstream(const struct inquiry *inquiry)
{
    const struct object_row *reported[MAX_OF_A_TYPE];
    const struct object_row *row;
    unsigned count = 0;
    for (guint i = 0;
         count < MAX_OF_A_TYPE && (row = inquiry_row(inquiry->evidence->objects->rows, i)); i++) {
        double wait_ns = object_stalled_ns(row);
        if (!is_of_type(row, OBJECT_SOCKET) ||
            !(is_notable(inquiry, row, wait_ns, MIN_RANGE_SHARE) ||
              is_awaited_by_another(inquiry, row)))
            continue;
        g_autofree char *each = figure_nanoseconds(wait_ns / MAX(row->count, 1));
        g_autofree char *what =
            g_strdup_printf("%s%s, %s at a time,", *row->object->detail ? "clients of " : "",
                            row->object->name, each);
        if (!row->function)
            what[strlen(what) - 1] = '\0';
        report_object(inquiry, row, wait_ns, what);
        reported[count++] = row;
    }
    while (count-- > 0)
        put_causes_first(inquiry, reported[count]);
}
