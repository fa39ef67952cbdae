/* A made-up sysfs. */
#include "collect/kernel/topology.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static int make_root(void **state)
{
    *state = g_dir_make_tmp("topology-XXXXXX", NULL);
    return *state == NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    return remove(path);
}

static int remove_root(void **state)
{
    g_autofree char *root = *state;

    return nftw(root, remove_entry, 8, FTW_DEPTH);
}

static void put(const char *root, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(root, name, NULL);
    g_autofree char *directory = g_path_get_dirname(path);

    g_mkdir_with_parents(directory, 0700);
    assert_true(g_file_set_contents(path, text, -1, NULL));
}

static void offline_cpus_leave_holes(void **state)
{
    g_autoptr(GArray) cpus = NULL;

    put(*state, "online", "0,2-3,255\n");
    cpus = topology_online(*state);
    assert_int_equal(cpus->len, 4);
    assert_memory_equal(cpus->data, ((uint32_t[]){0, 2, 3, 255}), 4 * sizeof(uint32_t));
}

static void a_list_that_makes_no_sense_is_refused(void **state)
{
    static const char *const lists[] = {"", "0,", "0-", "a", "3-1", "0-4294967295"};

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        put(*state, "online", lists[i]);
        assert_null(topology_online(*state));
    }
}

static void cores_packages_and_nodes_are_read_or_guessed(void **state)
{
    struct store_cpu cpu;

    put(*state, "cpu130/topology/core_id", "2\n");
    put(*state, "cpu130/topology/physical_package_id", "1\n");
    put(*state, "cpu130/node3/cpulist", "");
    put(*state, "cpu7/topology/physical_package_id", "-1\n");
    cpu = topology_locate(*state, 130);
    assert_memory_equal(&cpu, (&(struct store_cpu){130, 2, 1, 3}), sizeof(cpu));
    cpu = topology_locate(*state, 7);
    assert_memory_equal(&cpu, (&(struct store_cpu){7, 7, 0, 0}), sizeof(cpu));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(offline_cpus_leave_holes),
        cmocka_unit_test(a_list_that_makes_no_sense_is_refused),
        cmocka_unit_test(cores_packages_and_nodes_are_read_or_guessed),
    };

    return cmocka_run_group_tests(tests, make_root, remove_root);
}
