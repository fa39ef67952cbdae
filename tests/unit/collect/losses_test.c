/* Losses get the times at which they happened, against a store that only adds them up. */
#include "collect/losses.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "base/log.h"
#include "collect/stalls.h"
#include "collect/threads/wakeups.h"

#define SECONDS(count) ((int64_t)((count)*1000) * NS_PER_MS)
/* The store's time is a quarter of a second ahead. */
#define OFFSET_NS SECONDS(0.25)

enum {
    LAST_SECOND = 4000
};

struct store_writer {
    uint64_t lost[LAST_SECOND];
    uint64_t in_doubt[LAST_SECOND];
    uint64_t unknown_wakers;
    int64_t watermark_ns;
};

struct model {
    struct store_writer store;
    struct timebase timebase;
    struct loss_slot slots[LOSS_SLOTS];
    struct losses losses;
    struct losses_source source;
};

void store_writer_loss_during(struct store_writer *writer, int64_t from_ns, int64_t to_ns,
                              const char *name, uint64_t count)
{
    int64_t second = from_ns / NS_PER_SECOND;

    assert_in_range(to_ns, from_ns, (second + 1) * NS_PER_SECOND);
    assert_true(from_ns >= writer->watermark_ns);
    (g_str_has_suffix(name, "_in_doubt") ? writer->in_doubt : writer->lost)[second] += count;
}

void store_writer_loss(struct store_writer *writer, int64_t time_ns, const char *name,
                       uint64_t count)
{
    assert_string_equal(name, "waker_not_paired");
    store_writer_loss_during(writer, time_ns, time_ns, name, count);
}

void store_writer_wakeup(struct store_writer *writer, const struct store_wakeup *wakeup)
{
    writer->unknown_wakers += wakeup->context == STORE_WAKER_UNKNOWN;
}

void store_writer_status(struct store_writer *writer, struct store_status *status)
{
    *status = (struct store_status){.watermark_ns = writer->watermark_ns};
}

static void read_at(struct model *model, double second)
{
    losses_store(&model->losses, &model->source, SECONDS(second) - OFFSET_NS);
}

static int set_up(void **state)
{
    static const char *names[LOSS_KINDS];
    struct model *model = *state = g_new0(struct model, 1);

    for (int kind = 0; kind < LOSS_KINDS; kind++)
        names[kind] = "ring_full";
    model->timebase = (struct timebase){.bucket_ns = SECONDS(10), .offset_ns = OFFSET_NS};
    model->source = (struct losses_source){model->slots, names, &model->store, &model->timebase};
    log_set_level(LOG_LEVEL_ERROR);
    read_at(model, 100.5);
    return 0;
}

static int tear_down(void **state)
{
    g_free(*state);
    return 0;
}

/* As BPF does. */
static void lose(struct model *model, enum counter counter, double second, unsigned count,
                 unsigned reach)
{
    uint64_t number = loss_slot_number(SECONDS(second) - OFFSET_NS, OFFSET_NS);
    struct loss_slot *slot = &model->slots[number % LOSS_SLOTS];

    slot->counts[counter - FIRST_LOSS] += count;
    slot->reach[counter - FIRST_LOSS] = reach;
}

/* Asserts that each second of [from, to) has `count`, and all others none. */
static void assert_only(const uint64_t *counts, int from, int to, uint64_t count)
{
    for (int second = 0; second < LAST_SECOND; second++)
        if (counts[second] != (second >= from && second < to ? count : 0))
            fail_msg("second %d has %d", second, (int)counts[second]);
}

static void losses_that_are_read_late_keep_their_seconds(void **state)
{
    struct model *model = *state;

    for (int second = 120; second < 160; second++)
        lose(model, LOST_CPU_SAMPLES, second + 0.9, 99, 0);
    read_at(model, 170.2);
    read_at(model, 171.2);
    assert_only(model->store.lost, 120, 160, 99);
    assert_only(model->store.in_doubt, 0, 0, 0);
}

static void a_stall_longer_than_the_slots_loses_no_count(void **state)
{
    struct model *model = *state;
    uint64_t sum = 0;

    for (int second = 101; second < 3500; second++)
        lose(model, LOST_CPU_SAMPLES, second, 7, 0);
    read_at(model, 3500.1);
    for (int second = 0; second < LAST_SECOND; second++) {
        sum += model->store.lost[second];
        assert_true(second < 101 || second >= 3500 || model->store.lost[second] >= 3);
    }
    assert_int_equal(sum, 7 * (3500 - 101));
}

static void a_lost_wait_puts_its_unsealed_seconds_in_doubt_once(void **state)
{
    struct model *model = *state;

    model->store.watermark_ns = SECONDS(90);
    lose(model, LOST_WAIT_SAMPLES, 130, 1, 50);
    read_at(model, 130.5);
    lose(model, LOST_WAIT_SAMPLES, 131, 1, 30);
    read_at(model, 131.5);
    assert_only(model->store.lost, 130, 132, 1);
    assert_only(model->store.in_doubt, 90, 131, 1);
}

static void a_lost_report_leaves_doubt_from_one_poll_to_the_next(void **state)
{
    struct model *model = *state;

    model->source.polled_ns = SECONDS(95) - OFFSET_NS;
    lose(model, LOST_THREAD_REPORTS, 130, 1, 100);
    read_at(model, 160);
    assert_only(model->store.lost, 130, 131, 1);
    model->store.in_doubt[130]++;
    assert_only(model->store.in_doubt, 95, 160, 1);
}

static void wake_a_crowd(struct model *model, unsigned count)
{
    struct wakeups *wakeups = wakeups_new(&model->store);
    const struct store_wakeup half = {.context = STORE_WAKER_TASK, .time_ns = SECONDS(7)};

    for (unsigned tid = 0; tid < count; tid++)
        wakeups_add_waker(wakeups, &(struct wakeup_key){.wakee.tid = tid}, &half, 1);
    for (unsigned tid = 0; tid < count; tid++)
        wakeups_add_wakee(wakeups, &(struct wakeup_key){.wakee.tid = tid}, &half, 1);
    wakeups_expire(wakeups, 2, 0);
    wakeups_free(wakeups);
}

static void wakers_that_cannot_be_held_are_counted(void **state)
{
    struct model *model = *state;

    wake_a_crowd(model, 10000);
    assert_int_equal(model->store.unknown_wakers, 0);
    wake_a_crowd(model, 40000);
    assert_int_equal(model->store.unknown_wakers, 40000 - 32768);
    assert_only(model->store.lost, 7, 8, model->store.unknown_wakers);
}

static void a_stall_is_blamed_on_where_its_time_went(void **state)
{
    const struct loop_times before = {0};
    const struct {
        struct loop_times after;
        const char *cause;
    } stalls[] = {
        {{SECONDS(60), SECONDS(1), SECONDS(55), SECONDS(50)}, "waiting for a CPU"},
        {{SECONDS(60), SECONDS(50), SECONDS(5), 0}, "working off"},
        {{SECONDS(60), SECONDS(1), SECONDS(1), SECONDS(58)}, "disk"},
        {{SECONDS(60), SECONDS(1), SECONDS(1), SECONDS(1)}, "stopped"},
    };

    assert_null(stalls_find_cause(&before, &(struct loop_times){SECONDS(2), 0, SECONDS(2)}));
    for (size_t i = 0; i < G_N_ELEMENTS(stalls); i++)
        assert_non_null(strstr(stalls_find_cause(&before, &stalls[i].after), stalls[i].cause));
}

#define MODEL_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        MODEL_TEST(losses_that_are_read_late_keep_their_seconds),
        MODEL_TEST(a_stall_longer_than_the_slots_loses_no_count),
        MODEL_TEST(a_lost_wait_puts_its_unsealed_seconds_in_doubt_once),
        MODEL_TEST(a_lost_report_leaves_doubt_from_one_poll_to_the_next),
        MODEL_TEST(wakers_that_cannot_be_held_are_counted),
        cmocka_unit_test(a_stall_is_blamed_on_where_its_time_went),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
