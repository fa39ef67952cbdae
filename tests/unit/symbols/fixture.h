/* A symbolizer with a scratch directory, in which tests build real binaries. The test program is
 * its own worker, so that the worker's code runs under the sanitizers too. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bpf/walk/rows.h"
#include "symbols/symbolizer.h"

struct fixture {
    sd_event *event;
    struct symbolizer *symbolizer;
    char *directory; /* the working directory; its debug/ is the debug directory */
    GPtrArray *files;
    GStringChunk *texts;
};

#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_set_up, fixture_tear_down)

/* Call it first in main(). It does not return in a symbol worker. */
void fixture_serve_if_worker(int argc, char **argv);

int fixture_set_up(void **state);
int fixture_tear_down(void **state);

/* Replaces the symbolizer, before any file is opened. */
void fixture_restart(struct fixture *fixture, struct symbolizer_options options);

/* Runs a shell command that must succeed, and returns its output. */
const char *shell(struct fixture *fixture, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void write_file(const char *path, const char *text);

/* By nm, which is the tests' independent witness. */
uint64_t address_of(struct fixture *fixture, const char *path, const char *symbol);

/* `path` is as a process whose root is `root` sees it. The fixture releases the file. */
struct symbol_file *open_under(struct fixture *fixture, const char *root, const char *path);
struct symbol_file *open_file(struct fixture *fixture, const char *path);

void run_loop(struct fixture *fixture);
const struct frame_chain *chain_at(struct fixture *fixture, struct symbol_file *file,
                                   uint64_t address);

/* The chain's names, joined by semicolons. */
const char *names_at(struct fixture *fixture, struct symbol_file *file, uint64_t address);

GArray *rows_of(struct fixture *fixture, struct symbol_file *file);
uint64_t counter(const struct fixture *fixture, const char *name);
