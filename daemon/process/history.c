/* Applies process events to a table from each PID to its images, newest first. */
#include "process/history.h"

#include <string.h>

struct history {
    GHashTable *newest; /* by PID; each link of the chain holds a reference */
    size_t size;
    history_change_fn *on_change;
    void *data;
};

struct history *history_new(history_change_fn *on_change, void *data)
{
    struct history *history = g_new(struct history, 1);

    *history = (struct history){g_hash_table_new(NULL, NULL), 0, on_change, data};
    return history;
}

static void free_chain(void *pid, void *newest, void *data)
{
    for (struct image *image = newest, *previous; image; image = previous) {
        previous = image->previous;
        image_unref(image);
    }
}

void history_free(struct history *history)
{
    g_hash_table_foreach(history->newest, free_chain, NULL);
    g_hash_table_unref(history->newest);
    g_free(history);
}

size_t history_size(const struct history *history)
{
    return history->size;
}

static struct image *newest_of(const struct history *history, pid_t pid)
{
    return g_hash_table_lookup(history->newest, GINT_TO_POINTER(pid));
}

static void announce(struct history *history, struct image *image)
{
    if (image->process)
        history->on_change(image, history->data);
}

static struct image *add(struct history *history, pid_t pid, uint64_t begun_ns, uint64_t now_ns)
{
    struct image *image = image_new(pid, begun_ns);

    image->last_event_ns = now_ns;
    history->size++;
    return image;
}

struct image *history_begin(struct history *history, pid_t pid, uint64_t time_ns)
{
    struct image *image = add(history, pid, time_ns, time_ns);
    struct image *previous = newest_of(history, pid);

    image->previous = previous;
    g_hash_table_insert(history->newest, GINT_TO_POINTER(pid), image);
    if (previous && !previous->ended_ns) {
        previous->ended_ns = previous->leader_exited ? previous->last_exit_ns : time_ns;
        previous->last_event_ns = time_ns;
        announce(history, previous);
    }
    return image;
}

struct image *history_find(struct history *history, pid_t pid, uint64_t time_ns)
{
    struct image *later = NULL;
    struct image *image = newest_of(history, pid);

    for (; image && image->begun_ns > time_ns; image = image->previous)
        later = image;
    if (image)
        return image;
    image = add(history, pid, 0, time_ns);
    if (later) {
        image->ended_ns = later->begun_ns;
        later->previous = image;
    } else {
        g_hash_table_insert(history->newest, GINT_TO_POINTER(pid), image);
    }
    return image;
}

static void apply_fork(struct history *history, const struct process_event *event)
{
    struct image *child = history_begin(history, (pid_t)event->pid, event->time_ns);

    child->was_forked = true;
    if (!event->parent_pid)
        return;

    struct image *parent = history_find(history, (pid_t)event->parent_pid, event->time_ns);

    parent->last_event_ns = event->time_ns;
    child->parent_name = g_strdup(parent->name);
    child->ancestors[0] = parent->pid;
    memcpy(child->ancestors + 1, parent->ancestors, sizeof(pid_t) * (IMAGE_ANCESTORS - 1));
    child->complete = parent->complete;
    if (!parent->complete)
        child->donor = image_ref(parent->donor ? parent->donor : parent);
    image_inherit(child, parent);
}

static void apply_exec(struct history *history, const struct process_event *event)
{
    struct image *image = history_begin(history, (pid_t)event->pid, event->time_ns);

    if (image->previous) {
        memcpy(image->ancestors, image->previous->ancestors, sizeof(image->ancestors));
        image->parent_name = g_strdup(image->previous->parent_name);
    }
    image->name = g_utf8_make_valid(event->text, -1);
    image->complete = true;
}

static void apply_mapping(struct image *image, const struct process_event *event)
{
    /* Exec maps the program before its interpreter. */
    if (image->complete && !image->exe && event->mapping.inode)
        image->exe = g_utf8_make_valid(event->text, (gssize)image_path_length(event->text));
    image_map(image, &event->mapping, event->time_ns);
}

static void mark_stale(void *pid, void *newest, void *data)
{
    struct image *image = newest;

    image->complete = false;
    image->may_be_stale = true;
}

static void apply_to_image(struct history *history, const struct process_event *event)
{
    struct image *image = history_find(history, (pid_t)event->pid, event->time_ns);

    image->last_event_ns = event->time_ns;
    if (event->type == PROCESS_MAPPED) {
        apply_mapping(image, event);
    } else if (event->type == PROCESS_RENAMED) {
        g_free(image->name);
        image->name = g_utf8_make_valid(event->text, -1);
    } else {
        image->leader_exited |= event->pid == event->tid;
        image->last_exit_ns = event->time_ns;
    }
    announce(history, image);
}

void history_apply(struct history *history, const struct process_event *event)
{
    if (event->type == PROCESS_FORKED)
        apply_fork(history, event);
    else if (event->type == PROCESS_EXECED)
        apply_exec(history, event);
    else if (event->type == PROCESS_EVENTS_LOST)
        g_hash_table_foreach(history->newest, mark_stale, NULL);
    else
        apply_to_image(history, event);
}

void history_forget(struct history *history, uint64_t before_ns)
{
    GHashTableIter iterator;
    void *value;

    g_hash_table_iter_init(&iterator, history->newest);
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        struct image *newest = value;

        for (struct image **link = &newest; *link;) {
            struct image *image = *link;

            /* Keep the newest image while it has a predecessor, which would otherwise seem to be
             * running. */
            if (image->references > 1 || image->last_event_ns >= before_ns ||
                (image == newest && image->previous)) {
                link = &image->previous;
                continue;
            }
            *link = image->previous;
            image_unref(image);
            history->size--;
        }
        if (!newest)
            g_hash_table_iter_remove(&iterator);
    }
}
