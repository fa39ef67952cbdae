/* The writing half of rig.h. */
#include "rig.h"

#include <glib/gstdio.h>

#include "base/log.h"

int rig_set_up(void **state)
{
    struct rig *rig = g_new0(struct rig, 1);

    /* In memory where possible, so that thousands of commits do not wait for a disk. */
    rig->directory = g_build_filename(access("/dev/shm", W_OK) ? g_get_tmp_dir() : "/dev/shm",
                                      "store-test-XXXXXX", NULL);
    assert_non_null(g_mkdtemp_full(rig->directory, 0755));
    rig->options = (struct store_options){rig_path(rig, "profiles.db"), 10 * NS_PER_SECOND};
    log_set_level(LOG_LEVEL_WARNING);
    *state = rig;
    return 0;
}

int rig_tear_down(void **state)
{
    struct rig *rig = *state;
    g_autoptr(GDir) directory = g_dir_open(rig->directory, 0, NULL);

    rig_close(rig);
    g_chmod(rig->directory, 0755);
    for (const char *name; (name = g_dir_read_name(directory));) {
        g_autofree char *path = rig_path(rig, name);

        g_remove(path);
    }
    g_rmdir(rig->directory);
    g_free((char *)rig->options.path);
    g_free(rig->directory);
    g_free(rig);
    return 0;
}

char *rig_path(const struct rig *rig, const char *name)
{
    return g_build_filename(rig->directory, name, NULL);
}

void rig_open(struct rig *rig, int64_t now_ns)
{
    struct error error;

    if (store_writer_open(&rig->options, &rig->writer, &error) < 0)
        fail_msg("%s", error.message);
    store_writer_start(rig->writer, now_ns, NS_PER_SECOND / PERIOD_NS);
    store_writer_process(rig->writer, 1,
                         &(struct store_process){.pid = 101,
                                                 .name = "web",
                                                 .exe = "/bin/web",
                                                 .cgroup = "/app.slice/web.service",
                                                 .unit = "web.service"});
    store_writer_process(
        rig->writer, 2,
        &(struct store_process){
            .pid = 102, .name = "db", .cgroup = "/app.slice2/db", .container = "abcdef123456"});
}

void rig_close(struct rig *rig)
{
    g_clear_pointer(&rig->writer, store_writer_close);
}

void rig_advance(struct rig *rig, int64_t now_ns)
{
    store_writer_seal(rig->writer, now_ns);
    while (store_writer_maintain(rig->writer))
        continue;
}

struct store_stack rig_stack(GPtrArray **frames, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, ";", -1);

    *frames = g_ptr_array_new_with_free_func(g_free);
    for (char **name = names; *name; name++)
        g_ptr_array_add(*frames, frame_copy(&(struct frame){.name = *name}));
    return (struct store_stack){(const struct frame **)(*frames)->pdata, (*frames)->len};
}

void rig_sample(struct rig *rig, struct store_sample sample, const char *path)
{
    g_autoptr(GPtrArray) frames = NULL;

    sample.stack = rig_stack(&frames, path);
    store_writer_sample(rig->writer, &sample);
}

void rig_tick(struct rig *rig, uint64_t process, int64_t time_ns, const char *path)
{
    rig_sample(
        rig,
        (struct store_sample){
            {process, 100 + process, "main"}, .time_ns = time_ns, .count = 1, .amount = PERIOD_NS},
        path);
}

void rig_wait(struct rig *rig, struct store_wait wait, const char *path)
{
    g_autoptr(GPtrArray) frames = NULL;

    wait.stack = rig_stack(&frames, path);
    store_writer_wait_begin(rig->writer, &wait);
}

struct store_status rig_status(struct rig *rig)
{
    struct store_status status;

    store_writer_status(rig->writer, &status);
    return status;
}
