/* Finds the code at an address of a process, and tells BPF the process's code ranges. Most
 * processes are never sampled, so BPF is told nothing until a sample misses, and then only of files
 * that are open. */
#include "collect/stacks/address_space.h"

#include <string.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "process/files.h"
#include "process/source.h"

/* Code that has just been replaced may soon be replaced again, before BPF could be told. Such
 * ranges are left out for this long, so that the host walks them. */
#define SETTLING_NS (20 * NS_PER_SECOND)
enum {
    MAX_EAGER_FILES = 32,
    MAX_JIT_GAP_BYTES = 4 << 20,
    MAX_KNOWN_THREADS = 16384
};

struct address_space *address_space_new(const struct address_space_context *context,
                                        struct process *process)
{
    struct address_space *space = g_new0(struct address_space, 1);

    space->context = context;
    space->process = process_ref(process);
    space->attachments.disabled = context->disabled_runtimes;
    if (process->image) {
        space->image = image_ref(process->image);
    } else {
        space->image = image_new((pid_t)process->key.pid, 0);
        space->image->ended_ns = process->exited_ns;
    }
    return space;
}

void address_space_free(struct address_space *space)
{
    if (space->generation)
        walk_maps_drop_process(space->context->maps, &space->process->key,
                               space->published_runtimes != 0);
    if (space->jit_map)
        jit_map_free(space->jit_map);
    g_clear_pointer(&space->namespace_tids, g_hash_table_unref);
    range_generations_clear(&space->generations);
    attachments_clear(&space->attachments);
    image_unref(space->image);
    process_unref(space->process);
    g_free(space);
}

static const struct mapping *mapping_at(const struct address_space *space, guint index)
{
    return &g_array_index(space->image->mappings, struct mapping, index);
}

/* Whether its code counts as generated, although it is mapped from a file. */
static bool is_anonymous(const struct address_space *space, const struct module *module)
{
    if (module->state != MODULE_UNREADABLE)
        return module->state == MODULE_ANONYMOUS;

    const struct attachment *owner = attachments_owner(&space->attachments, NULL);

    return owner && owner->plan.owns_foreign_files;
}

struct module *address_space_module(struct address_space *space, const struct mapping *mapping)
{
    struct module *module =
        mapping->file ? modules_get(space->context->modules, space->image, mapping) : NULL;

    return module && !is_anonymous(space, module) ? module : NULL;
}

void address_space_open_files(struct address_space *space)
{
    for (guint i = 0; i < MIN(space->image->mappings->len, MAX_EAGER_FILES); i++)
        address_space_module(space, mapping_at(space, i));
}

/* Generated code cannot be walked until its runtime has claimed it. */
static bool awaits_owner(const struct address_space *space, const struct mapping *mapping)
{
    uint64_t end;

    return !space->image->ended_ns && attachments_are_starting(&space->attachments) &&
           !attachments_owner(&space->attachments, NULL) &&
           !attachments_find(&space->attachments, RANGE_JIT, mapping->start, &end);
}

static uint32_t stepping_runtime(const struct address_space *space, uint64_t address,
                                 const struct mapped_file *file, uint64_t *end)
{
    const struct attachment *owner = attachments_find(&space->attachments, RANGE_JIT, address, end);

    if (!owner)
        owner = attachments_owner(&space->attachments, file);
    return owner ? owner->runtime->id : WALK_RUNTIME_NONE;
}

enum walk_result address_space_find_code(struct address_space *space, uint64_t address,
                                         uint64_t time_ns, bool load, struct walk_code *out)
{
    const struct mapping *mapping = image_find(space->image, address, time_ns);
    uint64_t end;

    if (!mapping)
        return WALK_INCOMPLETE;

    struct module *module = address_space_module(space, mapping);

    *out = (struct walk_code){
        .runtime = stepping_runtime(space, address, module ? mapping->file : NULL, &end),
        .in_file = module && module->table,
    };
    if (!module && awaits_owner(space, mapping))
        return WALK_MISS;
    if (!module || module->state == MODULE_UNREADABLE)
        return WALK_CONTINUE;

    if (module->state != MODULE_READY)
        return WALK_MISS;

    bool is_examined = attachments_examine(&space->attachments, space->image, mapping, module);
    const struct row_table *rows = module_rows(module);

    if (!is_examined || !rows)
        return WALK_MISS;
    out->rule = *row_table_find(rows, address - module->rows_bias, &end);
    if (load)
        walk_maps_load_rows(space->context->maps, module->table, rows, address - module->rows_bias);
    return WALK_CONTINUE;
}

/* A JIT's many small mappings become one range. `joinable` says that no file lies between. */
static void add_range(GArray *ranges, struct code_range range, bool joinable)
{
    struct code_range *last =
        ranges->len ? &g_array_index(ranges, struct code_range, ranges->len - 1) : NULL;

    if (joinable && last && last->runtime == range.runtime &&
        range.start - last->end <= MAX_JIT_GAP_BYTES)
        last->end = range.end;
    else
        g_array_append_val(ranges, range);
}

/* A JIT makes its reserved memory executable piece by piece, and samples in each new piece would
 * miss until BPF was told. So BPF is told of the whole reservation. */
static uint64_t end_of_anonymous_code(const struct address_space *space, guint index)
{
    uint64_t end = mapping_at(space, index)->end;
    uint64_t reserved_end;

    if (!attachments_find(&space->attachments, RANGE_JIT, end - 1, &reserved_end))
        return end;
    if (index + 1 == space->image->mappings->len)
        return reserved_end;
    return MIN(reserved_end, mapping_at(space, index + 1)->start);
}

/* BPF would walk through a runtime without a miss if it were told of a file that has not been
 * examined, and the runtime would never be found. Without a miss it also guesses no interpreter. */
static bool is_known(struct address_space *space, const struct mapping *mapping)
{
    struct module *module = mapping->file->module;

    if (!module || module->state == MODULE_OPENING ||
        attachments_are_awaited(&space->attachments, mapping->file))
        return false;
    return module->state != MODULE_READY ||
           attachments_examine(&space->attachments, space->image, mapping, module);
}

static void list_ranges(struct address_space *space, uint64_t now_ns, GArray *ranges)
{
    bool after_anonymous = false;

    for (guint i = 0; i < space->image->mappings->len; i++) {
        const struct mapping *mapping = mapping_at(space, i);
        const struct module *module = mapping->file ? mapping->file->module : NULL;
        bool anonymous = !mapping->file || (module && is_anonymous(space, module));
        bool known = anonymous ? !awaits_owner(space, mapping) : is_known(space, mapping);
        /* A runtime maps its shared memory anew whenever it adds code there. */
        bool is_reused = anonymous && mapping->file && attachments_owner(&space->attachments, NULL);

        if (!known ||
            (mapping->replaces && !is_reused && now_ns < mapping->since_ns + SETTLING_NS)) {
            after_anonymous = false;
            continue;
        }

        uint64_t limit = anonymous ? end_of_anonymous_code(space, i) : mapping->end;

        for (uint64_t start = mapping->start, end; start < limit; start = end) {
            struct code_range range = {.start = start};

            range.runtime = stepping_runtime(space, start, anonymous ? NULL : mapping->file, &end);
            range.end = end = MIN(end, limit);
            range.bias = module ? module->rows_bias : 0;
            range.table = module ? module->table : 0;
            add_range(ranges, range, anonymous && after_anonymous);
        }
        after_anonymous = anonymous;
    }
}

static void load_all_rows(struct address_space *space, const struct mapping *mapping)
{
    struct module *module = address_space_module(space, mapping);
    const struct row_table *rows =
        module && module->state == MODULE_READY ? module_rows(module) : NULL;

    for (uint64_t page = mapping->start; rows && page < mapping->end; page += 1 << ROW_PAGE_SHIFT)
        walk_maps_load_rows(space->context->maps, module->table, rows, page - module->rows_bias);
}

static void publish_runtimes(struct address_space *space)
{
    if (space->published_runtimes == space->attachments.revision)
        return;
    for (unsigned id = 0; id < WALK_RUNTIME_COUNT; id++) {
        const struct attachment *attachment = attachments_get(&space->attachments, id);

        if (attachment)
            walk_maps_set_runtime(space->context->maps, &space->process->key, id,
                                  attachment->plan.data);
        if (attachment && attachment->plan.needs_all_rows && !space->context->copy_only)
            load_all_rows(space, &attachment->mapping);
    }
    space->published_runtimes = space->attachments.revision;
}

void address_space_publish(struct address_space *space, uint64_t now_ns)
{
    unsigned interpreters = attachments_interpreters(&space->attachments);
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct code_range));

    if (space->image->ended_ns || (space->context->copy_only && !interpreters))
        return;
    if (!space->context->copy_only)
        list_ranges(space, now_ns, ranges);
    publish_runtimes(space);

    uint64_t hash =
        XXH3_64bits_withSeed(ranges->data, ranges->len * sizeof(struct code_range), interpreters);

    if (hash != space->published_hash) {
        space->published_hash = hash;
        space->generation = walk_maps_set_ranges(space->context->maps, &space->process->key,
                                                 (const struct code_range *)ranges->data,
                                                 ranges->len, interpreters);
    }
    range_generations_note(&space->generations, space->generation, space->image->revision);
    for (unsigned id = 0; id < WALK_RUNTIME_COUNT; id++) {
        if (interpreters & 1U << id && !space->interpreter_generations[id])
            space->interpreter_generations[id] = space->generation;
    }
}

unsigned address_space_interpreters(const struct address_space *space, uint32_t generation)
{
    unsigned interpreters = 0;

    for (unsigned id = 0; id < WALK_RUNTIME_COUNT; id++) {
        uint32_t first = space->interpreter_generations[id];

        interpreters |= (first && generation >= first) << id;
    }
    return interpreters;
}

bool address_space_was_stale(const struct address_space *space, uint32_t generation,
                             const struct mapping *mapping)
{
    uint32_t known_revision = range_generations_revision(&space->generations, generation);

    return (mapping->file || mapping->replaces) && mapping->revision > known_revision;
}

static struct jit_map *open_jit_map(const struct address_space *space)
{
    AUTO_FD root = image_open_root(space->image);
    struct procfs_status status;

    if (root < 0 || !procfs_status(space->image->pid, &status))
        return NULL;

    struct jit_source source = {
        .root_fd = root,
        .namespace_pid = status.namespace_pid,
        .uid = status.uid,
        .started_ns = (int64_t)space->process->started_ns + clock_unix_ns() - clock_monotonic_ns(),
    };

    return jit_map_open(space->context->symbolizer, &source);
}

static void look_for_jitdump(struct address_space *space)
{
    for (guint i = 0; !space->has_jitdump && i < space->image->mappings->len; i++) {
        const struct mapping *mapping = mapping_at(space, i);

        if (!mapping->file || !g_pattern_match_simple("*/jit-*.dump", mapping->file->path))
            continue;

        struct process_source *processes = space->context->processes;
        AUTO_FD fd = processes->open_file(processes, space->image, mapping);

        space->has_jitdump = fd >= 0;
        if (space->has_jitdump)
            jit_map_use_dump(space->jit_map, fd);
    }
    space->jit_revision = space->image->revision;
}

struct jit_map *address_space_jit_map(struct address_space *space)
{
    if (!space->jit_map)
        space->jit_map = open_jit_map(space);
    if (space->jit_map && space->jit_revision != space->image->revision)
        look_for_jitdump(space);
    return space->jit_map;
}

void address_space_hold_jit_map(struct address_space *space)
{
    if (space->held_revision == space->image->revision)
        return;
    space->held_revision = space->image->revision;
    for (guint i = 0; !space->jit_map && i < space->image->mappings->len; i++) {
        if (mapping_at(space, i)->file)
            continue;
        address_space_jit_map(space);
        return;
    }
}

void address_space_close_jit_map(struct address_space *space)
{
    g_clear_pointer(&space->jit_map, jit_map_free);
    space->has_jitdump = false;
    space->jit_revision = 0;
}

/* Returns 0 for a thread that had gone when it was first asked for. */
static pid_t namespace_tid_of(struct address_space *space, pid_t tid)
{
    struct procfs_status status = {0};
    void *known;

    if (!space->namespace_tids)
        space->namespace_tids = g_hash_table_new(NULL, NULL);
    if (g_hash_table_lookup_extended(space->namespace_tids, GINT_TO_POINTER(tid), NULL, &known))
        return GPOINTER_TO_INT(known);
    if (g_hash_table_size(space->namespace_tids) >= MAX_KNOWN_THREADS)
        g_hash_table_remove_all(space->namespace_tids);
    procfs_status(tid, &status);
    g_hash_table_insert(space->namespace_tids, GINT_TO_POINTER(tid),
                        GINT_TO_POINTER(status.namespace_pid));
    return status.namespace_pid;
}

const char *address_space_thread_name(struct address_space *space, pid_t tid)
{
    const char *name = NULL;

    for (unsigned id = 0; !name && id < WALK_RUNTIME_COUNT; id++) {
        const struct attachment *attachment = attachments_get(&space->attachments, id);

        if (attachment && attachment->runtime->thread_name && namespace_tid_of(space, tid))
            name =
                attachment->runtime->thread_name(attachment->state, namespace_tid_of(space, tid));
    }
    return name;
}

void address_space_find_lock(struct address_space *space, pid_t tid, struct runtime_wait wait,
                             struct runtime_lock *lock)
{
    for (unsigned id = 0; !lock->reason && id < WALK_RUNTIME_COUNT; id++) {
        const struct attachment *attachment = attachments_get(&space->attachments, id);
        const struct runtime_waits *waits = attachment ? attachment->runtime->waits : NULL;

        if (waits && waits->find_lock) {
            wait.namespace_tid = namespace_tid_of(space, tid);
            waits->find_lock(attachment->state, &wait, lock);
        }
    }
}

/* A file's data follows its code. */
static const struct module *module_before(const struct address_space *space, uint64_t address)
{
    guint low = 0;

    for (guint high = space->image->mappings->len; low < high;) {
        guint middle = (low + high) / 2;

        if (mapping_at(space, middle)->start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct mapped_file *file = low ? mapping_at(space, low - 1)->file : NULL;

    return file && file->module && file->module->state == MODULE_READY ? file->module : NULL;
}

bool address_space_name_variable(struct address_space *space, uint64_t address, const char **name)
{
    const struct module *module = module_before(space, address);
    const struct file_layout *layout =
        module && module->file ? symbol_file_layout(module->file) : NULL;

    *name = NULL;
    for (uint32_t i = 0; layout && i < layout->segment_count; i++) {
        const struct file_segment *segment = &layout->segments[i];

        if (address - module->bias - segment->address >= segment->memory_bytes)
            continue;
        const struct frame_chain *chain = symbol_file_name(module->file, address - module->bias);

        if (chain && !(chain->frames[0]->flags & FRAME_UNNAMED))
            *name = chain->frames[0]->name;
        return chain;
    }
    return true;
}
