/* A store in a scratch directory, with a simulated clock, and short ways to fill and question it.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "store/read/reader.h"
#include "store/writer.h"

/* The start of an hour. */
#define T0 (1800000000 * NS_PER_SECOND)
#define AT(seconds) (T0 + (int64_t)((seconds)*INT64_C(1000)) * NS_PER_MS)
#define FOREVER (T0 + 10000 * NS_PER_DAY)
#define PERIOD_NS (10 * NS_PER_MS)

struct rig {
    char *directory;
    struct store_options options; /* change them before rig_open() */
    struct store_writer *writer;
};

int rig_set_up(void **state);
int rig_tear_down(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

/* A path in the scratch directory, for g_free(). */
char *rig_path(const struct rig *rig, const char *name);

/* Opens the writer and starts it at 100 Hz, with processes 1 ("web") and 2 ("db"). */
void rig_open(struct rig *rig, int64_t now_ns);

/* Closes the writer as a crash would, or after a stop. */
void rig_close(struct rig *rig);

/* Seals, and runs maintenance until there is no more to do. */
void rig_advance(struct rig *rig, int64_t now_ns);

/* A stack from "outer;inner". It is valid until `frames` is freed. */
struct store_stack rig_stack(GPtrArray **frames, const char *path);

/* Records a sample, giving it this stack. */
void rig_sample(struct rig *rig, struct store_sample sample, const char *path);

/* One CPU sample of a process's thread "main". */
void rig_tick(struct rig *rig, uint64_t process, int64_t time_ns, const char *path);

void rig_wait(struct rig *rig, struct store_wait wait, const char *path);

/* `parameters` is like "pid=1&kind=offcpu". */
struct selection *select_range(int64_t from_ns, int64_t to_ns, const char *parameters);
struct store_reader *open_reader(const char *path);

/* The selected profile as sorted "stack weight" lines, for g_free(). */
char *read_folded(const char *path, int64_t from_ns, int64_t to_ns, const char *parameters);

#define assert_folded(path, from_ns, to_ns, parameters, expected)                                  \
    do {                                                                                           \
        g_autofree char *answer = read_folded(path, from_ns, to_ns, parameters);                   \
        assert_string_equal(answer, expected);                                                     \
    } while (0)

/* Everything that adds up. All fields are uint64_t. */
struct totals {
    uint64_t counts[KIND_WALL];
    uint64_t amounts[KIND_WALL];
    struct store_counters counters;
    uint64_t cpu_ns[2]; /* on even and odd CPUs */
    uint64_t woken_ns;
    uint64_t delay_ns;
};

/* Also checks that every stack has its frames, and that totals without stacks agree. */
struct totals read_totals(const char *path, int64_t from_ns, int64_t to_ns, const char *parameters);
void totals_add(struct totals *sum, const struct totals *term);
void assert_totals_equal(const struct totals *actual, const struct totals *expected);

struct store_info read_info(const char *path); /* without its pointers */
struct store_status rig_status(struct rig *rig);

/* Gaps as "reason from-to" in seconds from T0, and losses as "name count", for g_free(). */
char *read_gaps(const char *path, int64_t from_ns, int64_t to_ns);

#define assert_gaps(path, from_ns, to_ns, expected)                                                \
    do {                                                                                           \
        g_autofree char *gaps = read_gaps(path, from_ns, to_ns);                                   \
        assert_string_equal(gaps, expected);                                                       \
    } while (0)

/* Runs SQL as the sqlite3 shell would, and returns the rows as lines, for g_free(). */
char *shell_text(const char *path, const char *statement);
int64_t shell_number(const char *path, const char *statement);

/* The names and a checksum of all files in a directory, for g_free(). */
char *directory_digest(const char *directory);
