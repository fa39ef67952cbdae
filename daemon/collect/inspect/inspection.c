/* Offers a process to each task reader, looks for its labels, and tells BPF where those are. */
#include "collect/inspect/inspection.h"

#include <bpf/bpf.h>

#include "collect/inspect/files.h"
#include "collect/inspect/label_places.h"

enum {
    MAX_OPEN_PROCESSES = 1024
};

static const struct label_source no_labels;

static bool has_label_source(const struct inspection *inspection)
{
    return memcmp(&inspection->labels, &no_labels, sizeof(no_labels)) != 0;
}

static bool open_memory(struct inspection *inspection, struct inspecting *shared)
{
    if (!inspection->memory && shared->open_count < MAX_OPEN_PROCESSES &&
        process_memory_open((pid_t)inspection->process->key.pid, &inspection->memory) == 0)
        shared->open_count++;
    return inspection->memory;
}

static void close_memory(struct inspection *inspection, struct inspecting *shared)
{
    shared->open_count -= inspection->memory != NULL;
    g_clear_pointer(&inspection->memory, process_memory_close);
}

/* Locked memory stays open, since that remembers not to wait for the lock again. */
static void close_unused_memory(struct inspection *inspection, struct inspecting *shared)
{
    bool is_used = inspection->context.address || has_label_source(inspection) ||
                   process_memory_is_locked(inspection->memory);

    for (size_t i = 0; i < TASK_READERS; i++)
        is_used |= inspection->tasks[i].sampler != NULL;
    if (!is_used)
        close_memory(inspection, shared);
}

void inspection_read_context(struct inspection *inspection, struct inspecting *shared)
{
    if (!shared->sampling.wants_labels || !open_memory(inspection, shared))
        return;
    process_context_find(&inspection->context, inspection->memory,
                         (pid_t)inspection->process->key.pid);
    close_unused_memory(inspection, shared);
}

/* Returns false while a file is being read. */
static bool find_target(struct address_space *space, const struct task_reader *reader,
                        struct task_target *out)
{
    struct attachment *attachment = attachments_get(&space->attachments, reader->runtime)
                                        ? space->attachments.by_id[reader->runtime]
                                        : NULL;

    if (reader->runtime && !attachment)
        return true;
    out->plan = attachment ? &attachment->plan : NULL;

    bool is_read = files_search(space, attachment ? &attachment->mapping : files_program(space),
                                reader->symbols, &out->file);

    return files_search(space, reader->library ? files_matching(space, reader->library) : NULL,
                        reader->symbols, &out->library) &&
           is_read;
}

static bool open_reader(struct inspection *inspection, struct inspecting *shared,
                        struct address_space *space, size_t index, struct label_source *labels)
{
    const struct task_reader *reader = task_readers[index];
    struct found_tasks *found = &inspection->tasks[index];
    struct task_target target = {.progress = &found->progress};
    struct error error;
    void *state;

    if (found->is_open || !(shared->wants_tasks || reader->locate_labels))
        return true;
    if (!find_target(space, reader, &target))
        return false;
    if (!target.file.symbol_count)
        return true;
    target.file.memory = inspection->memory;

    int result = reader->open(&target, &state, &error);

    g_free(found->problem);
    found->problem = result == -ENOTSUP ? g_strdup(error.message) : NULL;
    found->is_open = result == 0;
    if (found->is_open && shared->sampling.wants_labels && reader->locate_labels)
        reader->locate_labels(state, labels);
    if (found->is_open && shared->wants_tasks)
        found->sampler = task_sampler_new(&shared->sampling, inspection->process,
                                          inspection->memory, reader, state);
    else if (found->is_open)
        reader->close(state);
    return true;
}

static void locate_runtime_labels(const struct address_space *space, struct label_source *labels)
{
    for (unsigned id = 0; id < WALK_RUNTIME_COUNT; id++) {
        const struct attachment *attachment = attachments_get(&space->attachments, id);

        if (attachment && attachment->runtime->locate_labels)
            attachment->runtime->locate_labels(attachment->state, labels);
    }
}

bool inspection_search(struct inspection *inspection, struct inspecting *shared)
{
    if (!open_memory(inspection, shared))
        return true;

    struct address_space *space =
        resolver_address_space(shared->sampling.resolver, inspection->process);
    struct label_source labels = inspection->labels;
    bool is_done = true;

    for (size_t i = 0; i < TASK_READERS; i++)
        is_done &= open_reader(inspection, shared, space, i, &labels);
    if (shared->sampling.wants_labels) {
        is_done &= label_places_find(space, inspection->memory,
                                     inspection->context.has_thread_records, &labels);
        locate_runtime_labels(space, &labels);
    }
    if (memcmp(&labels, &inspection->labels, sizeof(labels)) != 0 &&
        bpf_map_update_elem(shared->label_map_fd, &inspection->process->key, &labels, BPF_ANY) == 0)
        inspection->labels = labels;
    close_unused_memory(inspection, shared);
    return is_done;
}

void inspection_clear(struct inspection *inspection, struct inspecting *shared)
{
    if (has_label_source(inspection))
        bpf_map_delete_elem(shared->label_map_fd, &inspection->process->key);
    for (size_t i = 0; i < TASK_READERS; i++) {
        g_clear_pointer(&inspection->tasks[i].sampler, task_sampler_free);
        g_clear_pointer(&inspection->tasks[i].problem, g_free);
    }
    process_context_clear(&inspection->context);
    close_memory(inspection, shared);
    g_clear_pointer(&inspection->process, process_unref);
}

static void report(const struct inspection *inspection, json_t *list, bool is_found,
                   const char *what, const char *problem)
{
    if (is_found || problem)
        json_array_append_new(list, json_pack("{si ss ss}", "pid", inspection->process->key.pid,
                                              "reads", what, "problem", problem ?: ""));
}

void inspection_report(const struct inspection *inspection, json_t *list)
{
    const struct label_source *labels = &inspection->labels;

    for (size_t i = 0; i < TASK_READERS; i++)
        report(inspection, list, inspection->tasks[i].sampler, task_readers[i]->name,
               inspection->tasks[i].problem);
    report(inspection, list, labels->go_offset, "pprof labels", NULL);
    report(inspection, list, labels->php_request, "request paths", NULL);
    report(inspection, list, labels->custom.model, "custom labels", NULL);
    report(inspection, list, inspection->context.resource, "process context", NULL);
    report(inspection, list, labels->otel.model, "thread context",
           inspection->context.has_thread_records && !labels->otel.model
               ? "no file exports otel_thread_ctx_v1 in a way that can be followed"
               : NULL);
}
