/* Attaches to .NET through the table of addresses that it exports for debuggers. The version is a
 * string in the runtime's own data, so a self-contained program's is found too. */
#include "runtime/coreclr/coreclr.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/common/peek.h"
#include "runtime/coreclr/monitor.h"
#include "runtime/coreclr/names.h"
#include "runtime/coreclr/threads.h"
#include "runtime/coreclr/waits.h"

#define VERSION_MARK "@(#)Version "

enum {
    MAX_DATA_BYTES = 4 << 20
};

static const char *const symbols[] = {"g_dacTable", "coreclr_initialize", NULL};

static const struct coreclr_layout layouts[] = {
    {.major = 8,
     .module_assembly = 272,
     .image_layout = 120,
     .module_ready_to_run = 1152,
     .ready_to_run_methods = 448,
     .dynamic_method_name = 24,
     .thread_store = 16,
     .store_threads = 160,
     .link_thread_id = 192},
    {.major = 9,
     .module_assembly = 280,
     .image_layout = 120,
     .module_ready_to_run = 984,
     .ready_to_run_methods = 448,
     .dynamic_method_name = 32,
     .thread_store = 16,
     .store_threads = 160,
     .link_thread_id = 184},
    {.major = 10,
     .module_assembly = 216,
     .image_layout = 128,
     .module_ready_to_run = 704,
     .ready_to_run_methods = 376,
     .dynamic_method_name = 32,
     .thread_store = 15,
     .store_threads = 88,
     .link_thread_id = 184},
};

/* Returns 0 if the file has none, and a negative errno if it cannot be read. */
static long find_major(const struct runtime_target *target)
{
    const struct file_layout *file = symbol_file_layout(target->file);

    for (size_t i = file->segment_count; i-- > 0;) {
        const struct file_segment *segment = &file->segments[i];
        size_t size_bytes = segment->flags & PF_W ? MIN(segment->file_bytes, MAX_DATA_BYTES) : 0;
        g_autofree char *data = g_malloc0(size_bytes + 1);

        if (process_memory_read(target->memory, segment->address + target->bias, data, size_bytes))
            return -EAGAIN;

        const char *found = memmem(data, size_bytes, VERSION_MARK, strlen(VERSION_MARK));

        if (found)
            return labs(strtol(found + strlen(VERSION_MARK), NULL, 10) % 100);
    }
    return 0;
}

static int attach(const struct runtime_target *target, struct runtime_plan *plan, void **state,
                  struct error *error)
{
    uint64_t table = runtime_symbol(target, "g_dacTable");
    struct coreclr_reader clr = {
        .reader = {target->memory, FRAME_DOTNET},
        .code_ranges = peek_word(target->memory, table),
    };
    long major = clr.code_ranges || !table ? find_major(target) : -EAGAIN;

    if (major < 0)
        return error_set(error, -EAGAIN, ".NET is still starting");
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        if (layouts[i].major == major)
            clr.layout = &layouts[i];
    }
    if (!clr.layout || !table)
        return error_set(error, -ENOTSUP, "this is .NET %ld, and only 8 to 10 can be read", major);
    if (runtime_require_x86(".NET", error))
        return -ENOTSUP;
    clr.thread_store =
        peek_word(target->memory, table + sizeof(uint64_t) * clr.layout->thread_store);
    clr.monitor_enter = major < 10 ? coreclr_find_monitor_enter(target) : 0;
    clr.thread_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    plan->owns_anonymous_code = plan->owns_foreign_files = true;
    g_snprintf(plan->status, sizeof(plan->status), ".NET %ld", major);
    *state = g_memdup2(&clr, sizeof(clr));
    return 0;
}

static void detach(void *state)
{
    g_hash_table_unref(((struct coreclr_reader *)state)->thread_names);
    reader_detach(state);
}

const struct runtime coreclr_runtime = {
    .name = "dotnet",
    .id = WALK_RUNTIME_CORECLR,
    .markers = symbols,
    .symbols = symbols,
    .attach = attach,
    .name_frame = coreclr_name_frame,
    .cache_bytes = reader_cache_bytes,
    .forget = reader_forget,
    .thread_name = coreclr_thread_name,
    .detach = detach,
    .waits = &coreclr_waits,
};
