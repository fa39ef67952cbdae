/* The probing of one process's allocations, from finding its probes to removing them. A window is a
 * time in which they are attached. The time between windows is filled with estimates. */
#pragma once

#include "collect/alloc/prober.h"
#include "collect/alloc/request.h"
#include "collect/common/options.h"
#include "collect/common/process_registry.h"
#include "collect/stacks/resolver.h"

/* Who is told of allocations, beside the store. */
struct alloc_observer {
    void (*on_sample)(void *data, struct process *process, const struct store_sample *sample,
                      const struct alloc_record *record);
    /* From `end_ns` on, the probes of source=live see no free. */
    void (*on_live_end)(void *data, struct process *process, uint64_t end_ns);
    void *data;
};

/* What all sessions have in common. */
struct probe_session_context {
    struct store_writer *writer;
    const struct timebase *timebase;
    struct resolver *resolver;
    struct process_registry *registry;
    struct prober_shared probers;
    unsigned every;
    bool is_keen; /* all sessions are, as in `run` */
    struct alloc_observer observer;
};

struct probe_session;

/* Takes `discovery`. `slot` is in BPF's alloc_targets, and is the session's until it is freed. */
struct probe_session *probe_session_new(struct probe_session_context *context,
                                        struct process *process, struct probe_discovery *discovery,
                                        enum alloc_source_kind kind, unsigned slot);

/* Waits for its probes to be detached. */
void probe_session_free(struct probe_session *session);

/* Makes it last `duration_ns` more at least. `done` may be NULL, and is called once probes are
 * attached or have failed. It refuses if it has another source, or is ending. */
int probe_session_extend(struct probe_session *session, const struct alloc_source *source,
                         uint64_t duration_ns, collector_armed_fn *done, void *data,
                         struct error *error);

void probe_session_stop(struct probe_session *session);

/* Call it after each drain. Returns false once the session is over. */
bool probe_session_advance(struct probe_session *session, uint64_t now_ns);

/* Notes a sample that is being stored. */
void probe_session_note_sample(struct probe_session *session, const struct store_sample *sample,
                               uint32_t window);

/* What was asked for, until discovery has settled it. */
enum alloc_source_kind probe_session_kind(const struct probe_session *session);

/* Whether it is still looking for probes that nobody has asked for. */
bool probe_session_is_speculative(const struct probe_session *session);

/* Whether it needs several drains a second. */
bool probe_session_is_busy(const struct probe_session *session);

struct process *probe_session_process(const struct probe_session *session);
json_t *probe_session_describe(const struct probe_session *session);
