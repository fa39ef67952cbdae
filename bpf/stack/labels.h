/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Adds a thread's labels to its finished walk: its goroutine's, its OpenTelemetry context, and its
 * custom labels. The thread is interrupted or blocked, as their writers require. */
#pragma once

#include "bpf/records/stack_record.h"
#include "bpf/runtime/labels.h"
#include "bpf/stack/goroutine.h"
#include "bpf/walk/labels.h"

/* The host adds the processes that have labels. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, LABEL_MAX_SOURCES);
    __type(key, struct process_key);
    __type(value, struct label_source);
} label_sources SEC(".maps");

/* Where the pointer to a thread's vector of TLS blocks is, from the thread pointer. */
WALK_INLINE __s64 label_vector_offset(bool is_glibc)
{
#ifdef WALK_ARM64
    return is_glibc ? 0 : -8;
#else
    return 8;
#endif
}

/* A failed read gives 0. */
WALK_INLINE __u64 label_word(struct walk *walk, void *task, __u64 address)
{
    return label_read(walk, task, address, walk->buffer, 8) ? walk->buffer[0] : 0;
}

/* The value of a thread-local pointer, or 0. Both libraries keep the vector's length before its
 * first block. glibc gives a thread its block at first use, and marks that with -1 until then. */
WALK_INLINE __u64 label_thread_local(struct walk *walk, void *task, const struct tls_place *place)
{
    __u64 block = walk->registers.thread_pointer;

    if (place->model == TLS_NONE)
        return 0;
    if (place->model != TLS_STATIC) {
        bool is_glibc = place->model == TLS_GLIBC_VECTOR;
        __u64 vector = label_word(walk, task, block + label_vector_offset(is_glibc));

        if (place->module > label_word(walk, task, vector - (is_glibc ? 16 : 0)))
            return 0;
        block = label_word(walk, task, vector + place->module * (is_glibc ? 16ULL : 8ULL));
        if (block + 1 <= 1)
            return 0;
    }
    return label_word(walk, task, block + place->offset);
}

/* After the trace and span IDs come a byte that is 1 if the record is valid, a byte of flags, and
 * the size of the attributes. */
WALK_INLINE void labels_take_otel(struct walk *walk, void *task, __u64 record)
{
    const __u16 *tail = (const __u16 *)walk->buffer;

    if (record && label_read(walk, task, record + OTEL_HEADER_BYTES - 4, walk->buffer, 4) &&
        (__u8)tail[0] == 1)
        label_put(walk, task, record, OTEL_HEADER_BYTES + tail[1], LABEL_TEXT_OTEL);
}

/* A program that may not sleep must not reach a call that can, so there are two callbacks. */
static long labels_take_own_slot(__u32 index, struct go_search *search)
{
    return labels_take_slot(search->walk, NULL, index);
}

static long labels_take_task_slot(__u32 index, struct go_search *search)
{
    return labels_take_slot(search->walk, search->task, index);
}

WALK_INLINE void labels_take_list(struct walk *walk, void *task, __u64 address,
                                  enum label_list_form form)
{
    struct go_search search = {walk, task};

    labels_open_list(walk, task, address, form);
    bpf_loop(LABEL_MAX_SLOTS, task ? labels_take_task_slot : labels_take_own_slot, &search, 0);
}

WALK_INLINE __u64 labels_find_goroutine(struct walk *walk, void *task)
{
#ifdef WALK_ARM64
    /* Go keeps its g in x28. C may use that for anything, so the stack must be that g's. */
    __u64 g = walk->registers.r[28];
    __u64 sp = walk->registers.r[WALK_SP];

    return g && label_word(walk, task, g) <= sp && sp < label_word(walk, task, g + 8) ? g : 0;
#else
    if (task)
        go_find_goroutine(walk, task);
    else
        walk_find_goroutine(walk);
    return walk->registers.goroutine.state == GOROUTINE_FOUND ? walk->goroutine_address : 0;
#endif
}

WALK_INLINE void labels_add(struct walk *walk, void *task, struct raw_stack *raw)
{
    /* Linux 6.1 takes no key from a global function's argument. */
    struct process_key key = walk->lookup.process;
    const struct label_source *source = bpf_map_lookup_elem(&label_sources, &key);

    if (!source)
        return;

    __u64 g = source->go_offset ? labels_find_goroutine(walk, task) : 0;

    labels_begin(walk);
    labels_take_otel(walk, task, label_thread_local(walk, task, &source->otel));
    if (g)
        labels_take_list(walk, task, label_word(walk, task, g + source->go_offset),
                         source->go_is_map ? LABELS_GO_MAP : LABELS_GO_SLICE);
    if (source->custom.model != TLS_NONE)
        labels_take_list(walk, task, label_thread_local(walk, task, &source->custom),
                         LABELS_CUSTOM);
    runtime_take_labels(walk, task, source);
    if (labels_end(walk))
        raw->flags |= RAW_STACK_HAS_LABELS;
}

WALK_FUNCTION int labels_add_own(struct walk *walk, struct raw_stack *raw)
{
    if (walk && raw)
        labels_add(walk, NULL, raw);
    return 0;
}
