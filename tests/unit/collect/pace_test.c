/* How often the rings are drained, with BPF played by the test. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "base/clock.h"
#include "collect/pace.h"

#define START_NS (1000 * NS_PER_SECOND)

struct outcome {
    unsigned drains;
    uint64_t longest_delay_ns; /* from an urgent record to its drain */
};

/* Plays `seconds`, with an urgent record every `interval_ms`, or none. */
static struct outcome play(struct pace *pace, enum urgency urgency, uint64_t interval_ms,
                           uint64_t seconds)
{
    uint64_t began_ns = MAX(pace->drained_ns, START_NS);
    uint64_t due_ns = pace_next_drain_ns(pace, began_ns);
    uint64_t raised_ns = 0;
    struct outcome outcome = {0};

    for (uint64_t ms = 1; ms <= seconds * 1000; ms++) {
        uint64_t now_ns = began_ns + ms * NS_PER_MS;

        if (interval_ms && ms % interval_ms == 0 && !pace->flags->is_raised[urgency]) {
            pace->flags->is_raised[urgency] = true;
            raised_ns = now_ns;
            due_ns = pace->flags->is_awaited[urgency] ? now_ns : due_ns;
        }
        if (now_ns < due_ns)
            continue;
        if (raised_ns)
            outcome.longest_delay_ns = MAX(outcome.longest_delay_ns, now_ns - raised_ns);
        raised_ns = 0;
        outcome.drains++;
        pace_note_drain(pace, now_ns);
        due_ns = pace_next_drain_ns(pace, now_ns);
    }
    return outcome;
}

static void routine_records_are_drained_once_a_second(void **state)
{
    struct urgent_flags flags = {0};
    struct pace pace = {&flags, .drained_ns = START_NS};

    assert_int_equal(play(&pace, URGENT_CODE, 0, 60).drains, 60);
}

static void an_occasional_urgent_record_is_drained_at_once(void **state)
{
    for (enum urgency urgency = 0; urgency < URGENCIES; urgency++) {
        struct urgent_flags flags = {0};
        struct pace pace = {&flags, .drained_ns = START_NS};

        assert_int_equal(play(&pace, urgency, 730, 600).longest_delay_ns, 0);
    }
}

static void a_storm_gets_the_sustained_rate_and_ends_without_a_trace(void **state)
{
    const uint64_t gaps_ms[URGENCIES] = {[URGENT_CODE] = 400, [URGENT_FRAMES] = 100};

    for (enum urgency urgency = 0; urgency < URGENCIES; urgency++) {
        struct urgent_flags flags = {0};
        struct pace pace = {&flags, .drained_ns = START_NS};

        play(&pace, urgency, 1, 10);

        struct outcome storm = play(&pace, urgency, 1, 60);

        assert_in_range(storm.drains, 60000 / gaps_ms[urgency] - 1, 60000 / gaps_ms[urgency] + 1);
        assert_in_range(storm.longest_delay_ns, 1, gaps_ms[urgency] * NS_PER_MS);
        assert_in_range(play(&pace, urgency, 0, 30).drains, 30, 32);
        assert_int_equal(play(&pace, urgency, 50, 2).longest_delay_ns, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(routine_records_are_drained_once_a_second),
        cmocka_unit_test(an_occasional_urgent_record_is_drained_at_once),
        cmocka_unit_test(a_storm_gets_the_sustained_rate_and_ends_without_a_trace),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
