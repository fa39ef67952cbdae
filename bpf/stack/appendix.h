/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Adds to a finished walk what the host could not get later, so that a program's first and last
 * moments have names. Before the host has described a process, interpreters are walked by a guess
 * at their layout. The first sample of a function carries excerpts that name it. The format is in
 * bpf/records/stack_record.h. */
#pragma once

#include "bpf/records/records.h"
#include "bpf/records/stack_record.h"
#include "bpf/runtime/excerpts.h"
#include "bpf/stack/step.h"

enum {
    EXCERPTED_BITS = 15,
    EXCERPTS_OF_A_FRAME_WORDS = 4 * (1 + EXCERPT_MAX_BYTES / 8) + 1,
};

/* Hashes of the frames whose excerpts have been sent. A collision only sends them again. */
static __u32 excerpted_frames[1 << EXCERPTED_BITS];

struct appendix_loop {
    struct walk *walk;
};

/* Kept in the walk's `state`, where the verifier does not follow it round the loop. */
struct appendix_progress {
    __u64 at;
    __u64 end;
    __u64 seed;
};

static long appendix_guess_once(__u32 index, struct appendix_loop *loop)
{
    (void)index;
    return !walk_interpreters(loop->walk);
}

static long appendix_excerpt_once(__u32 index, struct appendix_loop *loop)
{
    struct walk *walk = loop->walk;
    struct appendix_progress *progress = (struct appendix_progress *)walk->state;
    __u64 at = progress->at;

    (void)index;
    if (at >= progress->end || at > WALK_MAX_WORDS - 3 ||
        walk->word_count > WALK_MAX_WORDS - EXCERPTS_OF_A_FRAME_WORDS)
        return 1;

    const struct walk_frame *frame = (const struct walk_frame *)&walk->words[at];
    __u64 hash =
        (frame->object + ((__u64)frame->cookie << 32) + progress->seed) * 0x9e3779b97f4a7c15ULL;
    __u32 *sent = &excerpted_frames[hash >> (64 - EXCERPTED_BITS)];

    progress->at = at + (frame->runtime ? 3 : 1);
    if (runtime_has_excerpts(frame) && *sent != (__u32)(hash >> 16)) {
        *sent = hash >> 16;
        runtime_excerpt(walk, frame);
    }
    return 0;
}

WALK_FUNCTION int appendix_add(struct walk *walk, struct raw_stack *raw)
{
    if (!walk || !raw)
        return 0;

    struct appendix_progress *progress = (struct appendix_progress *)walk->state;
    struct appendix_loop loop = {walk};
    __u32 start = walk->word_count;

    if (raw->result == WALK_MISS && !raw->interpreter_frame_count) {
        walk->interpreters = WALK_GUESSED_RUNTIMES;
        __builtin_memset(walk->state, 0, sizeof(walk->state));
        bpf_loop(WALK_MAX_STEPS, appendix_guess_once, &loop, 0);
    }

    __u32 end = walk->word_count;

    /* Only a runtime's frame takes more than one word. */
    if (end == walk->frame_count)
        return 0;
    progress->at = 0;
    progress->end = end;
    /* The rings are read one after another, and a guessed stack waits while later ones are named.
     * So each ring has its own first sample, and a guessed stack relies on no other. */
    progress->seed = end > start ? bpf_ktime_get_ns()
                                 : walk->lookup.process.start_ns + walk->lookup.process.exec_count +
                                       ((__u64)(bpf_get_smp_processor_id() / CPUS_PER_RING) << 48);
    bpf_loop(WALK_MAX_FRAMES, appendix_excerpt_once, &loop, 0);

    __u64 last = walk->word_count;

    if (last == start || last >= WALK_MAX_WORDS) {
        walk->word_count = start;
        return 0;
    }
    walk->words[last] = (__u64)(end - start) << APPENDIX_GUESSED_SHIFT | (last - end);
    walk->word_count = last + 1;
    raw->flags |= RAW_STACK_HAS_APPENDIX;
    return 0;
}
