/* What a bad file or a bad worker costs. Here a worker acts on the size of the file it is asked
 * about, which stands in for the files that exhaust or hang a real one. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/fd_passing.h"
#include "fixture.h"
#include "symbols/protocol.h"
#include "symbols/worker/serve.h"

enum fault {
    DIES_ON_DWARF = 100001,
    DIES,
    HANGS,
    BABBLES
};

static void *serve(void *socket_fd)
{
    exit(worker_serve(GPOINTER_TO_INT(socket_fd)) < 0);
}

static bool act_out(const struct request_header *header, int fd)
{
    struct stat status;

    if (header->type == REQUEST_DESCRIBE || fstat(fd, &status) < 0)
        return false;
    if (status.st_size == DIES ||
        (status.st_size == DIES_ON_DWARF && !(header->flags & REQUEST_WITHOUT_DWARF)))
        raise(SIGKILL);
    if (status.st_size == HANGS)
        pause();
    return status.st_size == BABBLES;
}

/* Relays between the client and a real worker, in a thread. */
static void serve_with_faults(void)
{
    uint8_t noise[200];
    union {
        struct request_header header;
        char bytes[2 * PROTOCOL_MAX_REQUEST_BYTES];
    } message;
    struct request_header header = {0};
    bool babbles = false;
    int pair[2];

    memset(noise, 0x41, sizeof(noise));
    socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair);
    g_thread_new(NULL, serve, GINT_TO_POINTER(pair[1]));
    poll(&(struct pollfd){pair[0], POLLIN}, 1, -1); /* its greeting comes before any fault */
    for (struct pollfd ends[] = {{PROTOCOL_SOCKET_FD, POLLIN}, {pair[0], POLLIN}};
         poll(ends, 2, -1) > 0;) {
        const bool is_request = !ends[1].revents;
        AUTO_FD fd = -1;
        const ssize_t length =
            fd_passing_receive(ends[!is_request].fd, &message, sizeof(message), &fd, 0);

        if (length <= 0)
            _exit(0);
        if (is_request && length > 1)
            header = message.header;
        if (is_request)
            babbles = act_out(&header, fd);
        if (!is_request && babbles)
            fd = sealed_memory_new(noise, sizeof(noise));
        fd_passing_send(ends[is_request].fd, &message, length, fd, 0);
    }
}

static uint64_t build(struct fixture *fixture)
{
    write_file("lib.c", "int work(int x) { return x * 3; }\n");
    shell(fixture, "gcc -g -shared -fPIC lib.c -o good.so");
    return address_of(fixture, "good.so", "work");
}

static struct symbol_file *open_copy(struct fixture *fixture, int size_bytes)
{
    return open_file(fixture, shell(fixture,
                                    "name=$(mktemp bad.XXXXXX); cp good.so $name;"
                                    "truncate -s %d $name; echo $name",
                                    size_bytes));
}

static bool is_unnamed(struct fixture *fixture, struct symbol_file *file, uint64_t address)
{
    return chain_at(fixture, file, address)->frames[0]->flags & FRAME_UNNAMED;
}

static void fatal_dwarf_falls_back_to_symbols_once_for_all_copies(void **state)
{
    const uint64_t work = build(*state);

    for (int i = 0; i < 5; i++) {
        const struct frame *frame =
            chain_at(*state, open_copy(*state, DIES_ON_DWARF), work)->frames[0];

        assert_string_equal(frame->name, "work");
        assert_int_equal(frame->line, 0);
    }
    assert_int_equal(counter(*state, "reader_deaths"), 2);
    assert_int_equal(counter(*state, "files_without_dwarf"), 1);
    assert_int_equal(counter(*state, "files_parsed"), 1);
    assert_int_equal(chain_at(*state, open_file(*state, "good.so"), work)->frames[0]->line, 1);
}

static void a_fatal_file_loses_only_its_own_names_and_causes_no_loop(void **state)
{
    const uint64_t work = build(*state);
    struct symbol_file *bad = open_copy(*state, DIES);
    struct symbol_file *good = open_file(*state, "good.so");

    symbol_file_name(bad, work);
    assert_string_equal(names_at(*state, good, work), "work");
    assert_true(is_unnamed(*state, bad, work));

    const uint64_t deaths = counter(*state, "reader_deaths");
    g_autoptr(GArray) rows = rows_of(*state, bad);

    assert_int_equal(rows->len, 0);
    assert_true(is_unnamed(*state, open_copy(*state, DIES), work + 1));
    assert_in_range(deaths, 2, 4);
    assert_int_equal(counter(*state, "reader_deaths"), deaths);
    assert_int_equal(counter(*state, "files_abandoned"), 1);
}

static void other_files_are_named_while_one_hangs(void **state)
{
    const uint64_t work = build(*state);
    struct symbol_file *bad = open_copy(*state, HANGS);

    while (!symbol_file_layout(bad))
        run_loop(*state);
    symbol_file_name(bad, work);
    assert_string_equal(names_at(*state, open_file(*state, "good.so"), work), "work");
    assert_null(symbol_file_name(bad, work));
    assert_int_equal(counter(*state, "reader_stalls"), 0);
}

static void a_worker_that_stalls_is_replaced(void **state)
{
    fixture_restart(*state, (struct symbolizer_options){.stall_ns = 3 * NS_PER_SECOND});

    const uint64_t work = build(*state);

    shell(*state, "strip -g good.so");
    assert_true(is_unnamed(*state, open_copy(*state, HANGS), work));
    assert_true(counter(*state, "reader_stalls") > 0);
    assert_string_equal(names_at(*state, open_file(*state, "good.so"), work), "work");
}

static void replies_that_make_no_sense_are_dropped(void **state)
{
    const uint64_t work = build(*state);
    struct symbol_file *file = open_copy(*state, BABBLES);
    g_autoptr(GArray) rows = rows_of(*state, file);

    assert_int_equal(rows->len, 0);
    assert_true(is_unnamed(*state, file, work));
}

static void without_a_worker_every_question_is_still_answered(void **state)
{
    static const char *const programs[] = {"/bin/false", "/nonexistent"};
    struct fixture *fixture = *state;
    const uint64_t work = build(fixture);

    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++) {
        fixture_restart(fixture, (struct symbolizer_options){.program = programs[i]});
        for (int copy = 0; copy < 10; copy++) {
            assert_true(is_unnamed(fixture, open_copy(fixture, 50000), work));
            symbol_file_unref(g_ptr_array_steal_index(fixture->files, 0));
        }
        assert_in_range(counter(fixture, "reader_starts"), 0, 3);
    }
}

static void files_that_are_cut_short_or_are_no_elf_give_offsets(void **state)
{
    const uint64_t work = build(*state);

    for (int size_bytes = 0; size_bytes < 4000; size_bytes = size_bytes * 3 + 7)
        assert_true(is_unnamed(*state, open_copy(*state, size_bytes), work));
    assert_int_equal(counter(*state, "reader_deaths"), 0);
}

static void a_released_file_is_closed_everywhere(void **state)
{
    struct fixture *fixture = *state;
    const uint64_t work = build(fixture);
    const char *holders =
        "for pid in $PPID $(cat /proc/$PPID/task/*/children); do "
        "ls -l /proc/$pid/fd; cat /proc/$pid/maps; done 2>&1 | grep -c '/bad\\.' || :";

    assert_int_equal(chain_at(fixture, open_copy(fixture, 50000), work)->frames[0]->line, 1);
    assert_string_not_equal(shell(fixture, "%s", holders), "0");
    symbol_file_unref(g_ptr_array_steal_index(fixture->files, 0));
    assert_string_equal(names_at(fixture, open_file(fixture, "good.so"), work), "work");
    assert_string_equal(shell(fixture, "%s", holders), "0");
}

static void the_cache_is_bounded_and_asks_again(void **state)
{
    const uint64_t work = build(*state);
    struct symbol_file *file = open_file(*state, "good.so");

    chain_at(*state, file, work);
    for (uint64_t address = 1 << 20; address < (1 << 20) + 50000; address++)
        if (!symbol_file_name(file, address) && address % 1000 == 0)
            chain_at(*state, file, address);
    assert_in_range(counter(*state, "name_cache_bytes"), 4 << 20, 9 << 20);
    assert_null(symbol_file_name(file, work));
    assert_string_equal(chain_at(*state, file, work)->frames[0]->name, "work");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(fatal_dwarf_falls_back_to_symbols_once_for_all_copies),
        FIXTURE_TEST(a_fatal_file_loses_only_its_own_names_and_causes_no_loop),
        FIXTURE_TEST(other_files_are_named_while_one_hangs),
        FIXTURE_TEST(a_worker_that_stalls_is_replaced),
        FIXTURE_TEST(replies_that_make_no_sense_are_dropped),
        FIXTURE_TEST(without_a_worker_every_question_is_still_answered),
        FIXTURE_TEST(files_that_are_cut_short_or_are_no_elf_give_offsets),
        FIXTURE_TEST(a_released_file_is_closed_everywhere),
        FIXTURE_TEST(the_cache_is_bounded_and_asks_again),
    };

    if (argc > 1)
        serve_with_faults();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
