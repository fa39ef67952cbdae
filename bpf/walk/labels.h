/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Appends labels to a walk's words, in the form of label_source.h. BPF does so for a thread, and
 * the host for a parked goroutine. `task` is NULL but for another thread than the current one. */
#pragma once

#include "bpf/walk/label_source.h"
#include "bpf/walk/walk.h"

enum label_list_form {
    LABELS_GO_SLICE, /* of {key, length, value, length} */
    LABELS_GO_MAP,
    LABELS_CUSTOM, /* an array of {length, key, length, value} */
};

/* The buckets of a map[string]string, as in the runtime's map.go: 8 bytes that mark the slots, 8
 * keys, 8 values, and a pointer. */
enum {
    GO_BUCKET_SLOTS = 8,
    GO_BUCKET_KEYS = 8,
    GO_BUCKET_VALUES = GO_BUCKET_KEYS + 16 * GO_BUCKET_SLOTS,
    GO_BUCKET_BYTES = GO_BUCKET_VALUES + 16 * GO_BUCKET_SLOTS + 8,
    GO_SLOT_FIRST_IN_USE = 5,
    LABEL_MAX_SLOTS = 4 * GO_BUCKET_SLOTS,
};

/* Kept in the walk's `state`, where the verifier does not follow it round a loop. */
struct label_progress {
    __u64 first_word;
    __u64 array;
    __u64 slots;
    __u64 form;    /* enum label_list_form */
    __u64 missing; /* pairs that the lists so far have, and the words do not */
    __u64 taken;
};

WALK_INLINE struct label_progress *label_progress_of(struct walk *walk)
{
    return (struct label_progress *)walk->state;
}

WALK_INLINE bool label_read(struct walk *walk, void *task, __u64 address, void *out, __u32 size)
{
#ifdef __bpf__
    if (task)
        return !bpf_copy_from_user_task(out, size, (const void *)address, task, 0);
#endif
    return walk_read(walk, address, out, size);
}

WALK_INLINE bool labels_have_room(const struct walk *walk)
{
    return walk->word_count < WALK_MAX_WORDS - 2 * (2 + OTEL_MAX_RECORD_BYTES / 8);
}

WALK_INLINE void label_put(struct walk *walk, void *task, __u64 address, __u64 size, __u32 flags)
{
    __u64 at = walk->word_count;
    __u64 limit = flags & LABEL_TEXT_OTEL ? OTEL_MAX_RECORD_BYTES : LABEL_MAX_TEXT_BYTES;

    if (size > limit) {
        size = limit;
        flags |= LABEL_TEXT_CUT;
    }
#ifdef __bpf__
    /* Linux 6.1 sees a bound only on the very register that is used. */
    barrier_var(at);
    barrier_var(size);
#endif
    if (at >= WALK_MAX_WORDS - 2 - OTEL_MAX_RECORD_BYTES / 8 || size > OTEL_MAX_RECORD_BYTES)
        return;

    __u64 words = (size + 7) / 8;

    walk->words[at + words] = 0;
    if (size && !label_read(walk, task, address, &walk->words[at + 1], size)) {
        flags |= LABEL_TEXT_ABSENT;
        walk->words[at + 1] = address;
        words = 1;
    }
    walk->words[at] = (__u64)flags << 32 | size; /* a struct label_text */
    walk->word_count = at + 1 + words;
}

WALK_INLINE void labels_begin(struct walk *walk)
{
    *label_progress_of(walk) = (struct label_progress){.first_word = walk->word_count};
}

/* `address` is that of a Go labelMap or of a custom set, and may be 0. Then call labels_take_slot()
 * for each of `slots`. */
WALK_INLINE void labels_open_list(struct walk *walk, void *task, __u64 address,
                                  enum label_list_form form)
{
    struct label_progress *progress = label_progress_of(walk);
    __u64 *head = walk->buffer;

    progress->slots = 0;
    progress->form = form;
    if (!address || !label_read(walk, task, address, head, form == LABELS_GO_MAP ? 8 : 16))
        return;
    if (form != LABELS_GO_MAP) {
        progress->array = head[0];
        progress->slots = head[1];
        progress->missing += head[1];
    } else if (label_read(walk, task, head[0], head, 24) && head[0]) {
        /* An hmap: the count, then flags and the logarithm of the buckets' number, then those. */
        progress->array = head[2];
        progress->slots = (__u64)GO_BUCKET_SLOTS << (head[1] >> 8 & 31);
        progress->missing += head[0];
    }
}

WALK_INLINE bool labels_read_slot(struct walk *walk, void *task, __u64 index, __u64 pair[4])
{
    const struct label_progress *progress = label_progress_of(walk);
    __u64 bucket = progress->array + index / GO_BUCKET_SLOTS * GO_BUCKET_BYTES;
    __u64 slot = index % GO_BUCKET_SLOTS;

    if (progress->form != LABELS_GO_MAP)
        return label_read(walk, task, progress->array + 32 * index, pair, 32);
    return label_read(walk, task, bucket + slot, pair, 1) &&
           (__u8)pair[0] >= GO_SLOT_FIRST_IN_USE &&
           label_read(walk, task, bucket + GO_BUCKET_KEYS + 16 * slot, pair, 16) &&
           label_read(walk, task, bucket + GO_BUCKET_VALUES + 16 * slot, pair + 2, 16);
}

/* Returns whether the list is finished. */
WALK_INLINE bool labels_take_slot(struct walk *walk, void *task, __u64 index)
{
    struct label_progress *progress = label_progress_of(walk);
    __u64 *pair = walk->buffer;

    if (index >= progress->slots || !progress->missing || progress->taken >= LABEL_MAX_PAIRS ||
        !labels_have_room(walk))
        return true;
    if (!labels_read_slot(walk, task, index, pair))
        return false;
    progress->missing--;
    if (progress->form == LABELS_CUSTOM) {
        /* The writer clears a key while it replaces the label. */
        if (!pair[1])
            return false;
        pair[4] = pair[0];
        pair[0] = pair[1];
        pair[1] = pair[4];
        pair[4] = pair[2];
        pair[2] = pair[3];
        pair[3] = pair[4];
    }
    progress->taken++;
    label_put(walk, task, pair[0], pair[1], 0);
    label_put(walk, task, pair[2], pair[3], 0);
    return false;
}

/* Returns whether there are any. */
WALK_INLINE bool labels_end(struct walk *walk)
{
    const struct label_progress *progress = label_progress_of(walk);
    __u64 last = walk->word_count;

    if (last >= WALK_MAX_WORDS || (last == progress->first_word && !progress->missing))
        return false;
    walk->words[last] =
        (last - progress->first_word) | (progress->missing ? LABELS_ARE_PARTIAL : 0);
    walk->word_count = last + 1;
    return true;
}
