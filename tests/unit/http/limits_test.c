/* The gate and the deadlines, which bound what clients cost. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "http/deadlines.h"
#include "http/gate.h"

static void queries_are_refused_past_the_limit_and_while_answers_pile_up(void **state)
{
    struct gate *gate = gate_new();
    for (int i = 0; i < GATE_QUERIES; i++)
        assert_int_equal(gate_enter(gate, 0, NULL), 0);
    assert_int_equal(gate_enter(gate, NS_PER_MS, NULL), -EBUSY);

    gate_leave(gate);
    gate_hold(gate, GATE_ANSWER_BYTES);
    assert_int_equal(gate_enter(gate, NS_PER_MS, NULL), -EBUSY);
    gate_hold(gate, -1);
    assert_int_equal(gate_enter(gate, 0, NULL), 0);
    gate_free(gate);
}

static void answers_that_are_being_written_share_one_limit(void **state)
{
    struct gate *gate = gate_new();
    assert_true(gate_try_hold(gate, GATE_ANSWER_BYTES));
    assert_false(gate_try_hold(gate, GATE_ANSWER_BYTES));
    assert_true(gate_try_hold(gate, GATE_ALL_ANSWERS_BYTES - GATE_ANSWER_BYTES));
    assert_false(gate_try_hold(gate, 1));
    gate_hold(gate, -(int64_t)GATE_ANSWER_BYTES);
    assert_true(gate_try_hold(gate, GATE_ANSWER_BYTES));
    gate_free(gate);
}

static void a_wait_ends_when_the_client_leaves_or_the_server_stops(void **state)
{
    struct gate *gate = gate_new();
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    AUTO_FD ours = pair[0];
    assert_int_equal(gate_wait(gate, ours, NS_PER_MS, NULL), 0);
    close(pair[1]);
    assert_int_equal(gate_wait(gate, ours, NS_PER_HOUR, NULL), -ECANCELED);

    gate_close(gate);
    assert_int_equal(gate_wait(gate, -1, NS_PER_HOUR, NULL), -ECANCELED);
    assert_int_equal(gate_enter(gate, NS_PER_HOUR, NULL), -ECANCELED);
    gate_free(gate);
}

static void only_the_socket_whose_deadline_passed_is_shut(void **state)
{
    enum {
        FORGOTTEN,
        EXTENDED,
        LATE,
        COUNT
    };
    struct deadlines *deadlines = deadlines_new();
    int pairs[COUNT][2];
    for (int i = 0; i < COUNT; i++) {
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pairs[i]), 0);
        deadlines_set(deadlines, pairs[i][0], NS_PER_SECOND);
    }
    deadlines_forget(deadlines, pairs[FORGOTTEN][0]);
    deadlines_set(deadlines, pairs[EXTENDED][0], NS_PER_HOUR);

    for (int i = LATE; i >= 0; i--) {
        struct pollfd client = {pairs[i][1], POLLIN};
        assert_int_equal(poll(&client, 1, i == LATE ? 60000 : 0), i == LATE);
    }
    deadlines_free(deadlines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(queries_are_refused_past_the_limit_and_while_answers_pile_up),
        cmocka_unit_test(answers_that_are_being_written_share_one_limit),
        cmocka_unit_test(a_wait_ends_when_the_client_leaves_or_the_server_stops),
        cmocka_unit_test(only_the_socket_whose_deadline_passed_is_shut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
