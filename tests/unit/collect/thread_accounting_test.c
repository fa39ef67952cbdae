/* A model of a thread as the kernel side reports it, against a store that only adds up. */
#include "collect/threads/thread_accounting.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    BUCKET_NS = 1000,
    BUCKETS = 400,
    CPUS = 20,
    OFFSET_NS = 337
};

struct totals {
    uint64_t state_ns[BUCKETS][THREAD_STATES];
    uint64_t cpu_ns[BUCKETS][CPUS];
    uint64_t switches[BUCKETS];
};

struct store_writer {
    struct totals totals;
    struct store_wait open;
    unsigned calls;
};

struct model {
    struct store_writer store;
    struct timebase timebase;
    struct accounting_output output;
    struct thread_accounting accounting;
    struct totals truth;
    struct thread_counters counters;
    uint64_t now_ns;
    bool changed;
};

static const struct store_thread thread = {1, 2, "thread"};

static size_t bucket_of(uint64_t monotonic_ns)
{
    return (monotonic_ns + OFFSET_NS) / BUCKET_NS;
}

void store_writer_activity(struct store_writer *writer, const struct store_activity *activity)
{
    size_t bucket = activity->from_ns / BUCKET_NS;
    uint64_t *state_ns = writer->totals.state_ns[bucket];

    assert_int_equal((activity->to_ns - 1) / BUCKET_NS, bucket);
    state_ns[THREAD_RUNNING] += activity->counters.on_cpu_ns;
    state_ns[THREAD_RUNNABLE] += activity->counters.runnable_ns;
    state_ns[THREAD_SLEEPING] += activity->counters.sleeping_ns;
    state_ns[THREAD_UNINTERRUPTIBLE] += activity->counters.uninterruptible_ns;
    writer->totals.switches[bucket] += activity->counters.switches_other;
    for (size_t i = 0; i < activity->cpu_count; i++)
        writer->totals.cpu_ns[bucket][activity->cpus[i].cpu] += activity->cpus[i].on_cpu_ns;
    writer->calls++;
}

void store_writer_wait_begin(struct store_writer *writer, const struct store_wait *wait)
{
    assert_int_equal(writer->open.state, STATE_NONE);
    writer->open = *wait;
    writer->calls++;
}

bool store_writer_wait_end(struct store_writer *writer, const struct store_thread *ended,
                           enum store_wait_role role, int64_t end_ns)
{
    size_t state = writer->open.state == STATE_SLEEPING ? THREAD_SLEEPING : THREAD_UNINTERRUPTIBLE;

    assert_int_not_equal(writer->open.state, STATE_NONE);
    for (int64_t ns = writer->open.start_ns; ns < end_ns; ns++)
        writer->totals.state_ns[ns / BUCKET_NS][state]++;
    writer->open.state = STATE_NONE;
    return true;
}

static struct model *model_new(void)
{
    struct model *model = g_new0(struct model, 1);

    model->timebase = (struct timebase){BUCKET_NS, OFFSET_NS};
    model->output = (struct accounting_output){&model->store, &model->timebase, &thread};
    model->now_ns = model->counters.begin_ns = model->counters.since_ns = 5;
    model->changed = true;
    return model;
}

static void pass(struct model *model, uint64_t ns)
{
    for (; ns > 0; ns--, model->now_ns++) {
        model->truth.state_ns[bucket_of(model->now_ns)][model->counters.state]++;
        if (model->counters.state == THREAD_RUNNING)
            model->truth.cpu_ns[bucket_of(model->now_ns)][model->counters.cpu]++;
    }
}

static struct thread_report report_of(const struct model *model, enum report_cause cause)
{
    return (struct thread_report){
        .header.time_ns = model->now_ns, .cause = cause, .counters = model->counters};
}

static enum thread_accounting_result book(struct model *model, struct thread_report report)
{
    return thread_accounting_add(&model->accounting, &model->output, &report, false);
}

static void turn(struct model *model)
{
    struct thread_counters *counters = &model->counters;

    assert_int_equal(book(model, report_of(model, REPORT_TURN)), THREAD_ACCOUNTING_ADDED);
    *counters =
        (struct thread_counters){model->now_ns, model->now_ns, counters->state, counters->cpu};
}

static void move(struct model *model, uint32_t cpu)
{
    struct thread_counters *counters = &model->counters;
    uint64_t stay_ns = counters->state_ns[THREAD_RUNNING];

    for (size_t slot = 0; slot < counters->tenancy_count; slot++)
        stay_ns -= counters->tenancy_ns[slot];
    if (counters->tenancy_count == TENANCY_SLOTS) {
        turn(model);
    } else {
        counters->tenancy_cpu[counters->tenancy_count] = counters->cpu;
        counters->tenancy_ns[counters->tenancy_count++] = stay_ns;
    }
    counters->cpu = cpu;
}

static void enter(struct model *model, enum thread_state state)
{
    struct thread_counters *counters = &model->counters;

    if (bucket_of(model->now_ns) != bucket_of(counters->begin_ns))
        turn(model);
    counters->state_ns[counters->state] += model->now_ns - counters->since_ns;
    counters->since_ns = model->now_ns;
    counters->state = state;
    model->changed = true;
}

static void thread_poll(struct model *model)
{
    if (model->changed || model->counters.state < THREAD_SLEEPING)
        assert_int_equal(book(model, report_of(model, REPORT_POLL)), THREAD_ACCOUNTING_ADDED);
    model->changed = false;
    thread_accounting_extend(&model->accounting, &model->output, model->now_ns);
}

static void live_at_random(struct model *model, GRand *random)
{
    while (model->now_ns < (BUCKETS - 5) * BUCKET_NS) {
        pass(model, g_rand_int_range(random, 1, g_rand_int_range(random, 0, 30) ? 30 : 3000));
        if (g_rand_int_range(random, 0, 3) == 0) {
            thread_poll(model);
            continue;
        }
        enter(model, g_rand_int_range(random, 0, THREAD_STATES));
        if (model->counters.state == THREAD_RUNNING)
            move(model, g_rand_int_range(random, 0, CPUS));
        model->counters.switches[LEFT_OTHER]++;
        model->truth.switches[bucket_of(model->now_ns)]++;
    }
}

static void every_bucket_gets_exactly_its_time(void **state)
{
    for (guint32 seed = 0; seed < 30; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autofree struct model *model = model_new();

        live_at_random(model, random);
        book(model, report_of(model, REPORT_LAST));
        assert_memory_equal(&model->store.totals, &model->truth, sizeof(model->truth));
    }
}

static void a_thread_that_stays_blocked_costs_no_more_calls(void **state)
{
    g_autofree struct model *model = model_new();

    pass(model, 10);
    enter(model, THREAD_SLEEPING);
    for (int i = 0; i < 300; i++) {
        pass(model, BUCKET_NS);
        thread_poll(model);
    }
    assert_int_equal(model->store.calls, 2);
    enter(model, THREAD_RUNNABLE);
    assert_memory_equal(&model->store.totals, &model->truth, sizeof(model->truth));
}

static void reports_that_overtake_each_other_are_booked_once(void **state)
{
    g_autofree struct model *model = model_new();
    struct thread_report old;
    struct thread_report early;

    pass(model, 100);
    old = report_of(model, REPORT_POLL);
    pass(model, BUCKET_NS);
    enter(model, THREAD_RUNNABLE);
    assert_int_equal(book(model, old), THREAD_ACCOUNTING_STALE);
    early = report_of(model, REPORT_POLL);
    early.counters.begin_ns = early.counters.since_ns = early.header.time_ns += BUCKET_NS;
    assert_int_equal(book(model, early), THREAD_ACCOUNTING_EARLY);
    assert_memory_equal(&model->store.totals, &model->truth, sizeof(model->truth));
}

static void stolen_time_is_runnable_on_whichever_cpu_it_was_lost(void **state)
{
    g_autofree struct model *model = model_new();
    const struct totals *totals = &model->store.totals;

    pass(model, 100);
    enter(model, THREAD_RUNNING);
    move(model, 1);
    pass(model, 300);
    enter(model, THREAD_SLEEPING);
    model->counters.stolen_ns = 40;
    thread_poll(model);
    book(model, report_of(model, REPORT_LAST));
    assert_int_equal(totals->state_ns[0][THREAD_RUNNING], 360);
    assert_int_equal(totals->state_ns[0][THREAD_RUNNABLE], 40);
    assert_int_equal(totals->cpu_ns[0][0], 90);
    assert_int_equal(totals->cpu_ns[0][1], 270);
}

/* A poll can book time as running before the kernel side has seen that it was stolen. */
static void stolen_time_that_is_reported_late_is_taken_from_what_follows(void **state)
{
    g_autofree struct model *model = model_new();
    const struct totals *totals = &model->store.totals;

    pass(model, 300);
    thread_poll(model);
    model->counters.stolen_ns = 200;
    for (int i = 0; i < 6; i++) {
        pass(model, 50);
        thread_poll(model);
    }
    assert_int_equal(totals->state_ns[0][THREAD_RUNNING], 400);
    assert_int_equal(totals->state_ns[0][THREAD_RUNNABLE], 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_bucket_gets_exactly_its_time),
        cmocka_unit_test(a_thread_that_stays_blocked_costs_no_more_calls),
        cmocka_unit_test(reports_that_overtake_each_other_are_booked_once),
        cmocka_unit_test(stolen_time_is_runnable_on_whichever_cpu_it_was_lost),
        cmocka_unit_test(stolen_time_that_is_reported_late_is_taken_from_what_follows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
