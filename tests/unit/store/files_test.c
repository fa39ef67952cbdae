/* Which files are refused, that reading changes none, and snapshots and renaming. */
#include <fcntl.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "host.h"
#include "store/file/file.h"
#include "store/read/reader_state.h"
#include "store/read/rename.h"

static void assert_refused(struct rig *rig, int code, const char *words)
{
    g_autofree char *before = directory_digest(rig->directory);
    struct store_writer *writer;
    struct error error;

    assert_int_equal(store_writer_open(&rig->options, &writer, &error), code);
    assert_non_null(strstr(error.message, words));
    if (code != -EBUSY) {
        assert_int_equal(store_check(rig->options.path, &error), code);
        assert_non_null(strstr(error.message, words));
    }
    g_autofree char *after = directory_digest(rig->directory);

    assert_string_equal(before, after);
}

static void what_cannot_be_written_is_refused_and_left_alone(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;

    rig_open(rig, T0);
    assert_refused(rig, -EBUSY, "another daemon");
    rig_close(rig);
    shell_number(path, "PRAGMA user_version = 99");
    assert_refused(rig, -EPROTO, "newer version");
    unlink(path);
    shell_number(path, "PRAGMA journal_mode = WAL; CREATE TABLE notes (text)");
    assert_refused(rig, -EINVAL, "not a pilotlight store");
    g_file_set_contents(path, "main;parse 12\n", -1, NULL);
    assert_refused(rig, -EINVAL, "not a pilotlight store");
}

static void copy_file(const char *from, const char *to, const char *suffix)
{
    g_autofree char *source = g_strconcat(from, suffix, NULL);
    g_autofree char *target = g_strconcat(to, suffix, NULL);
    g_autofree char *data = NULL;
    size_t size;

    assert_true(g_file_get_contents(source, &data, &size, NULL));
    assert_true(g_file_set_contents(target, data, size, NULL));
}

static void reading_changes_no_file_whichever_are_there(void **state)
{
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    struct rig *rig = *state;
    g_autofree char *copy = rig_path(rig, "a copy?#%41.db");
    struct host host = {1, 5, 3};

    rig_open(rig, T0);
    host_run(&host, rig, 0, 20);
    shell_number(rig->options.path, "PRAGMA wal_checkpoint");
    host_run(&host, rig, 20, 40);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        copy_file(rig->options.path, copy, suffixes[i]);
        g_autofree char *before = directory_digest(rig->directory);

        g_chmod(rig->directory, 0555);
        assert_store_has(&host, copy, 0, i ? 40 : 20);
        g_chmod(rig->directory, 0755);
        g_autofree char *after = directory_digest(rig->directory);

        assert_string_equal(before, after);
    }
}

static void all_files_are_for_the_group_to_read(void **state)
{
    static const char *const names[] = {"profiles.db", "profiles.db-wal", "profiles.db-shm"};
    struct rig *rig = *state;
    mode_t mask = umask(077);

    rig_open(rig, T0);
    umask(mask);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = rig_path(rig, names[i]);
        struct stat status;

        assert_int_equal(stat(path, &status), 0);
        assert_int_equal(status.st_mode & 0777, 0640);
    }
}

static int take_snapshot(struct rig *rig, const char *path, const struct selection *selection,
                         uint64_t max_bytes)
{
    g_autoptr(StoreReader) reader = open_reader(rig->options.path);
    g_autoptr(FILE) out = fopen(path, "we");

    return store_write_snapshot(reader, selection, out, max_bytes, NULL);
}

static void a_snapshot_holds_the_selection_and_nothing_else(void **state)
{
    struct rig *rig = *state;
    g_autofree char *path = rig_path(rig, "snapshot.db");
    const int64_t ranges[][2] = {{AT(123.5), AT(301.25)}, {AT(33), AT(3690)}};
    struct host host = {2, 2, 4};

    rig_open(rig, T0);
    store_writer_process(rig->writer, 9, &(struct store_process){109, .name = "secret"});
    rig_tick(rig, 9, AT(200), "main;secret");
    rig_tick(rig, 1, AT(1), "main;secret");
    host_run(&host, rig, 0, 3700);
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
        g_autoptr(Selection) selection = select_range(ranges[i][0], ranges[i][1], "pid=101");
        struct totals expected =
            read_totals(rig->options.path, ranges[i][0], ranges[i][1], "pid=101");
        g_autofree char *folded =
            read_folded(rig->options.path, ranges[i][0], ranges[i][1], "pid=101&kind=wall");
        g_autofree char *bytes = NULL;
        size_t size;

        assert_int_equal(take_snapshot(rig, path, selection, 1 << 10), -EFBIG);
        assert_int_equal(take_snapshot(rig, path, selection, 1 << 24), 0);
        struct totals actual = read_totals(path, 0, FOREVER, "");

        assert_totals_equal(&actual, &expected);
        assert_folded(path, 0, FOREVER, "kind=wall", folded);
        assert_true(g_file_get_contents(path, &bytes, &size, NULL));
        assert_int_equal(store_file_size(path), size);
        assert_null(memmem(bytes, size, "secret", 6));
    }
}

static void frames_are_named_beside_a_running_writer(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;
    g_autofree const struct frame *unnamed =
        frame_copy(&(struct frame){"lib.so+0x10", .module = "/lib.so", .build_id = "ab",
                                   .offset = 16, .flags = FRAME_UNNAMED});
    g_autofree const struct frame *named = frame_copy(&(struct frame){"parse"});
    struct store_sample sample = {{1, 1, "t"}, {&unnamed, 1}, .time_ns = T0, .count = 1, PERIOD_NS};
    g_autoptr(GPtrArray) listed = NULL;

    rig_open(rig, T0);
    store_writer_sample(rig->writer, &sample);
    rig_tick(rig, 1, T0, "parse");
    rig_advance(rig, AT(60));
    assert_int_equal(store_list_unnamed(path, &listed, NULL), 0);
    assert_int_equal(listed->len, 1);
    const struct frame *found = listed->pdata[0];

    assert_string_equal(found->build_id, "ab");
    assert_int_equal(found->offset, 16);
    assert_int_equal(
        store_rename_frames(path, &(struct store_renaming){found->identity, named}, 1, NULL), 0);
    sample.time_ns = AT(61);
    store_writer_sample(rig->writer, &sample);
    rig_advance(rig, AT(70));
    assert_folded(path, T0, FOREVER, "", "web;parse 3");
}

/* The index begins with two copies of its header, which differ while the writer changes them. */
static void a_reader_waits_out_a_half_written_index(void **state)
{
    struct rig *rig = *state;
    g_autofree char *index = g_strconcat(rig->options.path, "-shm", NULL);
    int ready[2];
    int status;
    char byte = 0;

    assert_int_equal(pipe(ready), 0);
    pid_t writer = fork();

    if (writer == 0) {
        rig_open(rig, T0);
        rig_tick(rig, 1, AT(1), "main;work");
        rig_advance(rig, AT(60));
        uint8_t *header = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, open(index, O_RDWR), 0);

        header[8] ^= 1;
        assert_int_equal(write(ready[1], &byte, 1), 1);
        g_usleep(50000);
        header[8] ^= 1;
        pause();
    }
    assert_int_equal(read(ready[0], &byte, 1), 1);
    g_autoptr(StoreReader) reader = NULL;
    struct error error;
    int result = store_reader_open(rig->options.path, 0, &reader, &error);

    kill(writer, SIGKILL);
    waitpid(writer, &status, 0);
    close(ready[0]);
    close(ready[1]);
    assert_int_equal(result, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(what_cannot_be_written_is_refused_and_left_alone),
        RIG_TEST(reading_changes_no_file_whichever_are_there),
        RIG_TEST(a_reader_waits_out_a_half_written_index),
        RIG_TEST(all_files_are_for_the_group_to_read),
        RIG_TEST(a_snapshot_holds_the_selection_and_nothing_else),
        RIG_TEST(frames_are_named_beside_a_running_writer),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
