/* See fixture.h. */
#include "fixture.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "symbols/protocol.h"
#include "symbols/worker/serve.h"

enum {
    PATIENCE_US = 120 * 1000 * 1000
};

void fixture_serve_if_worker(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], WORKER_COMMAND))
        exit(worker_serve(PROTOCOL_SOCKET_FD) < 0);
}

void fixture_restart(struct fixture *fixture, struct symbolizer_options options)
{
    options.debug_directory = "debug";
    symbolizer_free(fixture->symbolizer);
    assert_int_equal(symbolizer_new(fixture->event, &options, &fixture->symbolizer, NULL), 0);
}

int fixture_set_up(void **state)
{
    struct fixture *fixture = g_new0(struct fixture, 1);

    fixture->directory = g_dir_make_tmp("pilotlight-symbols-XXXXXX", NULL);
    fixture->files = g_ptr_array_new();
    fixture->texts = g_string_chunk_new(1024);
    assert_int_equal(chdir(fixture->directory), 0);
    assert_true(sd_event_new(&fixture->event) >= 0);
    fixture_restart(fixture, (struct symbolizer_options){0});
    *state = fixture;
    return 0;
}

int fixture_tear_down(void **state)
{
    struct fixture *fixture = *state;

    for (guint i = 0; i < fixture->files->len; i++)
        symbol_file_unref(fixture->files->pdata[i]);
    symbolizer_free(fixture->symbolizer);
    sd_event_unref(fixture->event);
    assert_int_equal(chdir("/"), 0);
    shell(fixture, "rm -rf '%s'", fixture->directory);
    g_ptr_array_unref(fixture->files);
    g_string_chunk_free(fixture->texts);
    g_free(fixture->directory);
    g_free(fixture);
    return 0;
}

const char *shell(struct fixture *fixture, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *command = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    char *words[] = {"/bin/sh", "-ec", command, NULL};
    g_autofree char *output = NULL;
    int status = -1;

    g_spawn_sync(NULL, words, NULL, G_SPAWN_DEFAULT, NULL, NULL, &output, NULL, &status, NULL);
    if (status != 0)
        fail_msg("failed: %s", command);
    return g_string_chunk_insert(fixture->texts, g_strstrip(output));
}

void write_file(const char *path, const char *text)
{
    assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0755, NULL));
}

uint64_t address_of(struct fixture *fixture, const char *path, const char *symbol)
{
    return strtoull(shell(fixture, "nm '%s' | grep -m1 ' [a-zA-Z] %s$'", path, symbol), NULL, 16);
}

struct symbol_file *open_under(struct fixture *fixture, const char *root, const char *path)
{
    g_autofree char *outside = g_build_filename(root, path, NULL);
    AUTO_FD fd = open(outside, O_RDONLY | O_CLOEXEC);
    AUTO_FD root_fd = open(root, O_PATH | O_CLOEXEC);

    assert_true(fd >= 0);

    struct symbol_file *file =
        symbol_file_open(fixture->symbolizer, &(struct file_source){fd, root_fd, path});

    g_ptr_array_add(fixture->files, file);
    return file;
}

struct symbol_file *open_file(struct fixture *fixture, const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);

    return open_under(fixture, "/", absolute);
}

void run_loop(struct fixture *fixture)
{
    assert_true(sd_event_run(fixture->event, PATIENCE_US) > 0);
}

const struct frame_chain *chain_at(struct fixture *fixture, struct symbol_file *file,
                                   uint64_t address)
{
    const struct frame_chain *chain;

    while (!(chain = symbol_file_name(file, address)))
        run_loop(fixture);
    return chain;
}

const char *names_at(struct fixture *fixture, struct symbol_file *file, uint64_t address)
{
    const struct frame_chain *chain = chain_at(fixture, file, address);
    g_autoptr(GString) names = g_string_new(NULL);

    for (size_t i = 0; i < chain->count; i++)
        g_string_append_printf(names, "%s%s", i ? ";" : "", chain->frames[i]->name);
    return g_string_chunk_insert(fixture->texts, names->str);
}

static void keep_rows(struct symbol_file *file, const struct unwind_row *rows, size_t count,
                      void *data)
{
    *(GArray **)data = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(*rows)), rows, count);
}

GArray *rows_of(struct fixture *fixture, struct symbol_file *file)
{
    GArray *rows = NULL;

    symbol_file_rows(file, keep_rows, &rows);
    while (!rows)
        run_loop(fixture);
    return rows;
}

uint64_t counter(const struct fixture *fixture, const char *name)
{
    struct symbolizer_counter row;

    for (size_t i = 0; symbolizer_counter(fixture->symbolizer, i, &row); i++)
        if (!strcmp(row.name, name))
            return row.value;
    fail_msg("no counter is called %s", name);
    return 0;
}
