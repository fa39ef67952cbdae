/* Workloads' names, the keys in cgroups' paths, and files that must not give a name. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "process/container_state.h"
#include "process/workload.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "0a1b2c3d-0000-4000-8000-00000000abcd"
#define SLICE_UID "0a1b2c3d_0000_4000_8000_00000000abcd"
#define HASH "0a1b2c3d00004000800000000000abcd"
#define FIFTY "an-operator-with-a-very-long-name-for-its-own-pods"
#define DOCKER "var/lib/docker/containers/" ID "/config.v2.json"
#define ROOTLESS "home/ann/.local/share/containers/storage/overlay-containers/containers.json"

static void a_workload_is_its_pods_name_without_the_generated_ending(void **state)
{
    static const char *const cases[][2] = {
        {"coredns-5dd5756b68-8xk2p", "coredns"},
        {"cart-v2-7d9c5b6f4-x2x9z", "cart-v2"},
        {"kube-proxy-4jq7z", "kube-proxy"},
        {"postgres-15-0", "postgres-15"},
        {"postgres-15-b7x2k", "postgres-15"},
        {"report-29979360-q8z4n", "report"},
        {FIFTY "-7d9c5b6x2x9z", FIFTY},
        {FIFTY "-agents-x2x9z", FIFTY "-agents"},
        {"my-nginx", "my-nginx"},
        {"debug", "debug"},
        {"-0", "-0"},
        {"", ""},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *workload = workload_of_pod(cases[i][0]);

        assert_string_equal(workload, cases[i][1]);
    }
}

static void a_static_pod_loses_only_its_nodes_name(void **state)
{
    static const char *const cases[][3] = {
        {"etcd-node-1", "Node-1", "etcd"},
        {"etcd-ip-10-0-1-23.ec2.internal", "ip-10-0-1-23", "etcd"},
        {"etcd-node-1", "node-1.example.org", "etcd"},
        {"etcd-node-12", "node-1", "etcd-node-12"},
        {"etcd-node-1", "", "etcd-node-1"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *workload = workload_of_static_pod(cases[i][0], cases[i][1]);

        assert_string_equal(workload, cases[i][2]);
    }
}

static void both_cgroup_drivers_give_the_pod(void **state)
{
    static const char *const cases[][2] = {
        {"/kubepods/pod" UID "/" ID, UID},
        {"/kubepods/burstable/pod" HASH "/" ID, HASH},
        {"/kubepods.slice/kubepods-pod" SLICE_UID ".slice/crio-" ID ".scope", UID},
        {"/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod" SLICE_UID ".slice", UID},
        {"/system.slice/containerd.service/kubepods-besteffort-pod" SLICE_UID
         ".slice:cri-containerd:" ID,
         UID},
        {"/kubepods.slice/kubepods-burstable.slice", ""},
        {"/machine.slice/machine-libpod_pod_" ID ".slice", ""},
        {"/system.slice/pod" UID, ""},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct container_key key;

        assert_int_equal(container_key_parse(cases[i][0], "", &key), *cases[i][1] != 0);
        assert_string_equal(key.pod_uid, cases[i][1]);
    }
}

static int set_up(void **state)
{
    *state = g_dir_make_tmp("containers-XXXXXX", NULL);
    return 0;
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *walk)
{
    return remove(path);
}

static int tear_down(void **state)
{
    nftw(*state, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    g_free(*state);
    return 0;
}

/* Clears the place for a file, and returns its path. */
static char *make_room(const char *root, const char *file)
{
    char *path = g_build_filename(root, file, NULL);
    g_autofree char *folder = g_path_get_dirname(path);

    g_mkdir_with_parents(folder, 0700);
    unlink(path);
    return path;
}

static void put(const char *root, const char *file, const char *text)
{
    g_autofree char *path = make_room(root, file);

    assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static struct container_names read_names(const char *root, const char *cgroup)
{
    AUTO_FD root_fd = open(root, O_PATH | O_CLOEXEC);
    struct container_names names;
    struct container_key key;

    assert_true(container_key_parse(cgroup, ID, &key));
    container_state_read(root_fd, &key, &names);
    return names;
}

static void only_a_plain_name_in_its_place_counts(void **state)
{
    static const char *const cases[][2] = {
        {"{\"Name\":\"/web_1.a-b\"}", "web_1.a-b"},
        {"{\"Name\":\"/web\",\"cut", "web"},
        {"{\"Name\":\"/we", ""},
        {"{\"Name\":\"/<b>\"}", ""},
        {"{\"Name\":\"/a\\u0000b\"}", ""},
        {"{\"Name\\u0000\":\"/a\"}", ""},
        {"{\"Name\":\"/" ID ID ID ID "\"}", ""},
        {"{\"Config\":{\"Name\":\"/inner\"},\"Name\":[\"/listed\"]}", ""},
        {"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", ""},
        {"", ""},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        put(*state, DOCKER, cases[i][0]);
        assert_string_equal(read_names(*state, "/docker/" ID).name, cases[i][1]);
    }
}

static void links_stay_in_the_root_and_a_pipe_is_not_opened(void **state)
{
    g_autofree char *path = make_room(*state, DOCKER);
    g_autofree char *outside = g_build_filename(*state, "moved.json", NULL);

    put(*state, "moved.json", "{\"Name\":\"/web\"}");
    assert_int_equal(symlink("/moved.json", path), 0);
    assert_string_equal(read_names(*state, "/docker/" ID).name, "web");
    assert_int_equal(unlink(path) ?: symlink(outside, path), 0);
    assert_string_equal(read_names(*state, "/docker/" ID).name, "");
    assert_int_equal(unlink(path) ?: mkfifo(path, 0600), 0);
    assert_string_equal(read_names(*state, "/docker/" ID).name, "");
}

static void a_users_container_is_not_named_from_anothers_file(void **state)
{
    g_autofree char *passwd = g_strdup_printf("ann:x:%u:1::/home/ann:/bin/sh\n", getuid() + 1);
    g_autofree char *cgroup = g_strdup_printf("/user@%u.service/libpod-" ID ".scope", getuid() + 1);
    g_autofree char *path = g_build_filename(*state, ROOTLESS, NULL);

    put(*state, "etc/passwd", passwd);
    put(*state, ROOTLESS, "[{\"id\":\"" ID "\",\"names\":[\"web\"]}]");
    assert_string_equal(read_names(*state, cgroup).name, "");
    if (chown(path, getuid() + 1, (gid_t)-1) == 0)
        assert_string_equal(read_names(*state, cgroup).name, "web");
}

static void a_static_pod_is_found_by_its_hash(void **state)
{
    put(*state, "etc/hostname", "node-1\n");
    put(*state, "var/log/pods/kube-system_etcd-node-1_" HASH "/etcd/0.log", "");
    put(*state, "var/log/containers/other_default_app-0123456789ab.log", "");
    struct container_names names = read_names(*state, "/kubepods/pod" HASH "/" ID);

    assert_string_equal(names.pod, "etcd-node-1");
    assert_string_equal(names.workload, "etcd");
    assert_string_equal(names.name, "");
}

static void a_log_whose_name_was_cut_still_names_its_container(void **state)
{
    g_autofree char *pod = g_strnfill(220, 'p');
    g_autofree char *file = g_strdup_printf("var/log/containers/%s_shop_app-%.21s.log", pod, ID);

    put(*state, file, "");
    assert_string_equal(read_names(*state, "/kubepods/pod" UID "/" ID).name, "app");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_workload_is_its_pods_name_without_the_generated_ending),
        cmocka_unit_test(a_static_pod_loses_only_its_nodes_name),
        cmocka_unit_test(both_cgroup_drivers_give_the_pod),
        TEST(only_a_plain_name_in_its_place_counts),
        TEST(links_stay_in_the_root_and_a_pipe_is_not_opened),
        TEST(a_users_container_is_not_named_from_anothers_file),
        TEST(a_static_pod_is_found_by_its_hash),
        TEST(a_log_whose_name_was_cut_still_names_its_container),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
