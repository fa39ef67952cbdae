/* A storm of short processes takes few rows in minutes and hours, and each run can still be found.
 */
#include <inttypes.h>

#include "rig.h"

enum {
    SECONDS = 180,
    EACH_SECOND = 20,
    RUNS = SECONDS * EACH_SECOND,
    FIRST_PID = 1000,
    BACKUP_PID = FIRST_PID + RUNS,
};

static void run_once(struct rig *rig, uint32_t pid, int second, const char *name)
{
    struct store_activity activity = {
        {pid, pid, "main"}, AT(second), AT(second + 1), .counters.on_cpu_ns = PERIOD_NS};

    rig_tick(rig, pid, AT(second), pid % 4 ? "main;work" : "main;load");
    store_writer_activity(rig->writer, &activity);
    store_writer_process(rig->writer, pid,
                         &(struct store_process){pid, 7, AT(second), AT(second + 1), .name = name,
                                                 .parent_name = "cron"});
}

static void run_storm(struct rig *rig)
{
    rig_open(rig, T0);
    for (int second = 0; second < SECONDS; second++) {
        for (int i = 0; i < EACH_SECOND; i++)
            run_once(rig, FIRST_PID + second * EACH_SECOND + i, second, "poll");
        if (second == 70)
            run_once(rig, BACKUP_PID, second, "backup");
        rig_advance(rig, AT(second + 1));
    }
    store_writer_stop(rig->writer, AT(SECONDS), STORE_EVENT_STOPPED);
    while (store_writer_maintain(rig->writer))
        continue;
}

static void many_runs_share_a_process_and_a_rare_one_keeps_its_own(void **state)
{
    struct rig *rig = *state;

    run_storm(rig);
    g_autofree char *rows = shell_text(
        rig->options.path,
        "SELECT tier, name, p.pid, parent_pid, count(*), sum(runs), sum(on_cpu_ns) / 10000000 "
        "FROM threads JOIN process_list p USING (process) GROUP BY 1, 2, 3");

    assert_string_equal(rows, "hour|backup|4600|7|1|1|1\nhour|poll|0|7|1|3600|3600\n"
                              "minute|backup|4600|7|1|1|1\nminute|poll|0|7|3|3600|3600");
    assert_folded(rig->options.path, T0, FOREVER, "",
                  "backup;main;load 1\npoll;main;load 900\npoll;main;work 2700");
}

static void assert_process_has(struct rig *rig, const char *condition, int64_t to_ns,
                               const char *expected)
{
    g_autofree char *select = g_strconcat("SELECT min(id) FROM processes WHERE ", condition, NULL);
    g_autofree char *parameters =
        g_strdup_printf("process=%" PRId64, shell_number(rig->options.path, select));

    assert_folded(rig->options.path, T0, to_ns, parameters, expected);
}

static void a_run_and_a_shared_process_can_be_selected_in_any_range(void **state)
{
    struct rig *rig = *state;

    run_storm(rig);
    assert_folded(rig->options.path, T0, FOREVER, "pid=2501", "poll;main;work 1");
    assert_process_has(rig, "pid = 2500", FOREVER, "poll;main;load 1");
    assert_process_has(rig, "runs = 1200", FOREVER, "poll;main;load 300\npoll;main;work 900");
    assert_process_has(rig, "runs = 3600", FOREVER, "poll;main;load 900\npoll;main;work 2700");
    assert_process_has(rig, "runs = 3600", AT(70), "poll;main;load 350\npoll;main;work 1050");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(many_runs_share_a_process_and_a_rare_one_keeps_its_own),
        RIG_TEST(a_run_and_a_shared_process_can_be_selected_in_any_range),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
