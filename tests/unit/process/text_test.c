/* Cgroup paths and /proc/PID/stat, whose text the process or its runtime chooses. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "process/cgroup_names.h"
#include "process/procfs.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void each_runtimes_cgroups_give_the_container_and_the_unit(void **state)
{
    static const char *const cases[][3] = {
        {"/", "", ""},
        {"/system.slice/nginx.service", "nginx.service", ""},
        {"/user.slice/user@0.service/app.slice/a.service/worker", "a.service", ""},
        {"/docker/" ID, "", ID},
        {"/system.slice/docker-" ID ".scope", "docker-" ID ".scope", ID},
        {"/kubepods/burstable/pod1/" ID, "", ID},
        {"/kubepods.slice/cri-containerd-" ID ".scope", "cri-containerd-" ID ".scope", ID},
        {"/containerd.service/pod.slice:cri-containerd:" ID, "containerd.service", ID},
        {"/kubepods.slice/crio-" ID ".scope/container", "crio-" ID ".scope", ID},
        {"/machine.slice/libpod-" ID ".scope/system.slice/in.service", "in.service", ID},
        {"/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope", ""},
        {"/docker/a" ID, "", ""},
        {"/\xff.service", "\xef\xbf\xbd.service", ""},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct cgroup_names names;

        cgroup_names_parse(cases[i][0], &names);
        assert_string_equal(names.unit, cases[i][1]);
        assert_string_equal(names.container, cases[i][2]);
        cgroup_names_clear(&names);
    }
}

static void a_name_cannot_pose_as_the_fields_after_it(void **state)
{
    struct procfs_stat stat;

    assert_true(
        procfs_parse_stat("7 (x) R (y\n) Z 3 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 2 0 150 9", &stat));
    assert_string_equal(stat.name, "x) R (y\n");
    assert_int_equal(stat.state, 'Z');
    assert_int_equal(stat.parent_pid, 3);
    assert_int_equal(stat.thread_count, 2);
    assert_int_equal(stat.start_ns, 1500000000);
    assert_false(procfs_parse_stat("7 (cut) R 3", &stat));
    assert_false(procfs_parse_stat(") (", &stat));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_runtimes_cgroups_give_the_container_and_the_unit),
        cmocka_unit_test(a_name_cannot_pose_as_the_fields_after_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
