/* A store of each format can be read where it is, migrated and continued, whatever interrupts. */
#include <signal.h>
#include <sqlite3.h>
#include <sys/wait.h>
#include <zstd.h>

#include "faulty_vfs.h"
#include "host.h"
#include "store/file/file.h"
#include "store/file/schema.h"

enum {
    FIXTURE_END = 95,
    FIXTURE_MAX_BYTES = 1 << 20,
    MAX_OPERATIONS = 1000,
};

/* It runs across the start of an hour, so the fixtures have all three tiers. */
static const struct host host = {7, 3, 2, -70};

/* To add the fixture of a new format, run this test with STORE_WRITE_FIXTURE=1. */
static void write_fixture(struct rig *rig, const char *fixture)
{
    g_autofree char *bytes = NULL;
    size_t size;

    rig_open(rig, AT(host.start));
    host_run(&host, rig, host.start, FIXTURE_END);
    store_writer_stop(rig->writer, AT(FIXTURE_END), STORE_EVENT_STOPPED);
    rig_close(rig);
    assert_true(g_file_get_contents(rig->options.path, &bytes, &size, NULL));
    g_autofree char *packed = g_malloc(size);

    assert_true(
        g_file_set_contents(fixture, packed, ZSTD_compress(packed, size, bytes, size, 19), NULL));
}

static void unpack_fixture(struct rig *rig, int format)
{
    g_autofree char *fixture = g_strdup_printf("tests/unit/store/format-%d.db.zst", format);
    g_autofree char *bytes = g_malloc(FIXTURE_MAX_BYTES);
    g_autofree char *packed = NULL;
    size_t size;

    if (format == store_schema.format && getenv("STORE_WRITE_FIXTURE"))
        write_fixture(rig, fixture);
    assert_true(g_file_get_contents(fixture, &packed, &size, NULL));
    assert_true(g_file_set_contents(rig->options.path, bytes,
                                    ZSTD_decompress(bytes, FIXTURE_MAX_BYTES, packed, size), NULL));
}

/* The first range is an hour, the second a minute, and the third buckets. */
static void assert_every_tier(const char *path)
{
    assert_store_has(&host, path, host.start, 0);
    assert_store_has(&host, path, 0, 60);
    assert_store_has(&host, path, -20, 30);
    assert_store_has(&host, path, host.start, FIXTURE_END);
}

static void every_format_can_be_read_unchanged_and_continued(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;

    for (int format = 1; format <= store_schema.format; format++) {
        unpack_fixture(rig, format);
        g_autofree char *before = directory_digest(rig->directory);

        assert_int_equal(store_check(path, NULL), 0);
        assert_every_tier(path);
        g_autofree char *after = directory_digest(rig->directory);

        assert_string_equal(before, after);
        assert_int_equal(shell_number(path, "SELECT count(DISTINCT tier) FROM slices"), 3);
        rig_open(rig, AT(100));
        rig_advance(rig, AT(200));
        assert_every_tier(path);
        rig_close(rig);
        unlink(path);
    }
}

static void rows_of_format_1_expire(void **state)
{
    struct rig *rig = *state;
    struct host later = {1, 1, 2, 100};

    unpack_fixture(rig, 1);
    rig->options.retention_ns = 10 * NS_PER_MINUTE;
    rig_open(rig, AT(later.start));
    assert_true(shell_number(rig->options.path, "SELECT count(*) FROM cpu_rows_1") > 0);
    host_run(&later, rig, later.start, 800);
    rig_advance(rig, AT(800));
    assert_int_equal(shell_number(rig->options.path, "SELECT count(*) FROM cpu_rows_1"), 0);
    assert_store_has(&later, rig->options.path, 240, 800);
}

/* Returns whether the store was opened and closed before the fault struck. */
static bool open_with_fault(struct rig *rig, long operations, int code)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        struct fault *fault = faulty_vfs_install();

        *fault = (struct fault){operations, code, .lasting = true};
        rig->options.vfs = FAULTY_VFS;
        if (store_writer_open(&rig->options, &rig->writer, NULL) == 0)
            rig_close(rig);
        _exit(fault->hits > 0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    return status == 0;
}

static void a_kill_or_a_full_disk_at_any_write_of_the_migration_loses_nothing(void **state)
{
    static const int codes[] = {0, SQLITE_FULL};
    struct rig *rig = *state;
    const char *path = rig->options.path;

    for (size_t i = 0; i < G_N_ELEMENTS(codes); i++) {
        unsigned formats_seen = 0;
        bool is_done = false;

        for (long operations = 0; !is_done; operations++) {
            unpack_fixture(rig, 1);
            is_done = open_with_fault(rig, operations, codes[i]);
            assert_store_has(&host, path, host.start, FIXTURE_END);
            formats_seen |= 1U << shell_number(path, "PRAGMA user_version");
            rig_open(rig, AT(100));
            assert_int_equal(rig_status(rig).corrupt_stores, 0);
            rig_close(rig);
            assert_store_has(&host, path, host.start, FIXTURE_END);
            g_autofree char *verdict = shell_text(path, "PRAGMA integrity_check");

            assert_string_equal(verdict, "ok");
            assert_in_range(operations, 0, MAX_OPERATIONS);
        }
        assert_int_equal(formats_seen, 1U << 1 | 1U << store_schema.format);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(every_format_can_be_read_unchanged_and_continued),
        RIG_TEST(rows_of_format_1_expire),
        RIG_TEST(a_kill_or_a_full_disk_at_any_write_of_the_migration_loses_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
