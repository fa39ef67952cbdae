/* Failed writes, kills and corruption cost no more than they must. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "faulty_vfs.h"
#include "host.h"
#include "store/file/file.h"
#include "store/file/schema.h"

static void assert_sound(const char *path)
{
    g_autofree char *verdict = shell_text(path, "PRAGMA integrity_check");

    assert_string_equal(verdict, "ok");
}

static void run_without_log(const struct host *host, struct rig *rig, int64_t to)
{
    g_autoptr(FILE) nowhere = fopen("/dev/null", "we");
    FILE *log = stderr;

    stderr = nowhere;
    host_run(host, rig, host->start, to);
    stderr = log;
}

static void no_single_failed_write_loses_anything(void **state)
{
    struct rig *rig = *state;
    struct fault *fault = faulty_vfs_install();
    struct host host = {1, 2, 0, 35};

    rig->options.vfs = FAULTY_VFS;
    /* An odd stride meets both the headers of WAL frames and their pages. */
    for (long position = 0; position == 0 || fault->hits; position += 7) {
        unlink(rig->options.path);
        *fault = (struct fault){-1};
        rig_open(rig, AT(host.start));
        *fault = (struct fault){position, position % 2 ? SQLITE_FULL : SQLITE_IOERR_WRITE};
        run_without_log(&host, rig, 70);
        fault->countdown = -1;
        assert_int_equal(store_writer_flush(rig->writer, AT(70)), 0);
        rig_advance(rig, AT(70));
        assert_int_equal(shell_number(rig->options.path, "SELECT count(*) FROM periods"), 1);
        assert_store_has(&host, rig->options.path, host.start, 70);
        rig_close(rig);
    }
}

static void on_a_full_disk_queries_go_on_and_writing_resumes(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;
    struct fault *fault = faulty_vfs_install();
    struct host host = {2, 5, 0};

    rig->options.vfs = FAULTY_VFS;
    rig_open(rig, T0);
    host_run(&host, rig, 0, 100);
    *fault = (struct fault){0, SQLITE_FULL, true};
    host_run(&host, rig, 100, 400);
    assert_non_null(strstr(rig_status(rig).problem, "disk is full"));
    assert_int_equal(rig_status(rig).watermark_ns, AT(100));
    assert_store_has(&host, path, 0, 100);
    fault->countdown = -1;
    host_run(&host, rig, 400, 480);
    assert_store_has(&host, path, 0, 150);
    assert_store_has(&host, path, 410, 480);
    assert_gaps(path, T0, AT(480), "write_failed 151-401, store_dropped 2000");
    assert_sound(path);
}

static void wait_for_kill(pid_t child)
{
    int status;

    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

struct progress {
    int64_t second;
    int64_t watermark_ns;
};

static struct progress run_until_killed(const struct host *host, struct rig *rig, long operations)
{
    struct progress *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    shared->second = host->start;
    pid_t child = fork();

    if (child == 0) {
        faulty_vfs_install()->countdown = operations;
        rig->options.vfs = FAULTY_VFS;
        rig_open(rig, AT(host->start));
        for (;; shared->second++) {
            host_run(host, rig, shared->second, shared->second + 1);
            shared->watermark_ns = rig_status(rig).watermark_ns;
        }
    }
    wait_for_kill(child);
    struct progress progress = *shared;

    munmap(shared, sizeof(*shared));
    return progress;
}

/* Each store is killed while it is made, then again and again across the end of an hour. */
static void kill_one_store(struct rig *rig, uint32_t seed, int kills)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(int64_t[2]));
    struct host host = {seed, 3, 0, -400};

    rig->options.retention_ns = seed % 2 ? 10 * NS_PER_MINUTE : 0;
    rig->options.max_bytes = STORE_MIN_BYTES * 2;
    for (int kill = 0; kill < kills; kill++) {
        struct progress progress =
            run_until_killed(&host, rig, g_rand_int_range(random, 0, kill ? 900 : 60));
        int64_t run[2] = {host.start, (progress.watermark_ns - T0) / NS_PER_SECOND};

        assert_true(progress.second - MAX(run[0], run[1]) <= 20);
        if (run[0] < run[1]) {
            assert_true(read_info(rig->options.path).watermark_ns >= progress.watermark_ns);
            assert_store_has(&host, rig->options.path, run[0], run[1]);
            g_array_append_vals(runs, run, 1);
        }
        host.start = progress.second + 2;
    }
    rig_open(rig, AT(host.start));
    rig_advance(rig, AT(host.start));
    assert_int_equal(rig_status(rig).corrupt_stores, 0);
    for (guint i = 0; i < runs->len && !rig->options.retention_ns; i++) {
        const int64_t *run = &g_array_index(runs, int64_t, 2 * i);

        host.start = run[0];
        assert_store_has(&host, rig->options.path, run[0], run[1]);
    }
    rig_close(rig);
    assert_sound(rig->options.path);
    assert_int_equal(shell_number(rig->options.path, "PRAGMA auto_vacuum"), 2);
    assert_int_equal(
        shell_number(rig->options.path, "SELECT count(*) FROM slices WHERE parent < 0"), 0);
}

static void two_hundred_kills_lose_nothing_before_the_watermark(void **state)
{
    struct rig *rig = *state;

    for (uint32_t seed = 0; seed < 8; seed++) {
        kill_one_store(rig, seed, 25);
        unlink(rig->options.path);
    }
}

static void a_killed_migration_happens_wholly_or_not_at_all(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;
    const char *const migrations[] = {"", "",
                                      "CREATE TABLE later AS SELECT * FROM stacks; "
                                      "UPDATE frames SET line = line + 1"};
    struct host host = {3, 10, 0};
    int64_t format = 2;

    rig_open(rig, T0);
    host_run(&host, rig, 0, 20);
    rig_close(rig);
    for (long operations = 0; format == 2; operations++) {
        pid_t child = fork();
        struct sql sql;

        if (child == 0) {
            faulty_vfs_install()->countdown = operations;
            sql_open(&sql, path, SQLITE_OPEN_READWRITE, FAULTY_VFS);
            schema_migrate(&(struct schema){migrations, 3}, &sql);
            raise(SIGKILL);
        }
        wait_for_kill(child);
        format = shell_number(path, "PRAGMA user_version");
        assert_int_equal(shell_number(path, "SELECT min(line) + max(line) FROM frames"),
                         2 * (format - 2));
        assert_in_range(operations, 0, 1000);
    }
    assert_sound(path);
}

static void scribble(const char *path, off_t offset, size_t size)
{
    AUTO_FD fd = open(path, O_WRONLY);
    g_autofree char *junk = g_strnfill(size, 'x');

    assert_int_equal(pwrite(fd, junk, size, offset), size);
}

static void a_corrupt_store_is_set_aside_at_the_start(void **state)
{
    struct rig *rig = *state;
    struct host host = {4, 5, 3};

    for (int number = 1; number <= 2; number++) {
        g_autofree char *aside = g_strdup_printf("%s.corrupt-%d", rig->options.path, number);

        rig_open(rig, T0);
        rig_close(rig);
        if (number == 1)
            scribble(rig->options.path, 100, 8000);
        else
            assert_int_equal(truncate(rig->options.path, 10000), 0);
        uint64_t size = store_file_size(rig->options.path);

        rig_open(rig, T0);
        assert_int_equal(rig_status(rig).corrupt_stores, 1);
        assert_true(store_file_size(aside) >= size);
        host_run(&host, rig, 0, 20);
        assert_store_has(&host, rig->options.path, 0, 20);
        rig_close(rig);
    }
}

static void a_store_that_turns_corrupt_is_set_aside_too(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;
    struct host host = {5, 5, 3};

    rig_open(rig, T0);
    host_run(&host, rig, 0, 30);
    shell_number(path, "UPDATE packs SET data = x'0102'");
    host_run(&host, rig, 30, 90);
    assert_int_equal(rig_status(rig).corrupt_stores, 1);
    assert_store_has(&host, path, 70, 90);
    g_autofree char *report = shell_text(path, "SELECT text FROM events");

    assert_non_null(strstr(report, "profiles.db.corrupt-1"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(no_single_failed_write_loses_anything),
        RIG_TEST(on_a_full_disk_queries_go_on_and_writing_resumes),
        RIG_TEST(two_hundred_kills_lose_nothing_before_the_watermark),
        RIG_TEST(a_killed_migration_happens_wholly_or_not_at_all),
        RIG_TEST(a_corrupt_store_is_set_aside_at_the_start),
        RIG_TEST(a_store_that_turns_corrupt_is_set_aside_too),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
