/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The state of one walk up a user stack, and the calls with which a step reads memory and emits
 * frames. This compiles for BPF, where memory is the current task's, and for the host, where the
 * stack is a copy taken with the sample and all other memory is the live process's. It defines no
 * maps.
 *
 * A runtime adds one or both of two functions. Each is a WALK_FUNCTION in a header of its own,
 * listed in bpf/runtime/runtimes.h. It is called once for each frame, so it needs no loop.
 *
 * - A JIT step is called while the PC is in one of the runtime's JIT ranges. It emits the
 *   frame, and moves to the caller with walk_return().
 * - An interpreter walk is for frames that are not on the C stack. It is called before the native
 *   walk, until it returns anything but WALK_CONTINUE. It emits frames, innermost first, in groups
 *   that end with WALK_FRAME_ENDS_GROUP. Each native frame in an evaluator range then gets the next
 *   group as its callees. These frames are read at the time of the sample, even when the host has
 *   to finish the native walk. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#include "bpf/walk/tables.h"

#ifdef __bpf__
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/* A global function is verified once, not at each call. It must return an int, take only scalars
 * and pointers to structs of a fixed size, and check those for NULL. */
#define WALK_FUNCTION __attribute__((noinline))
#else
#define WALK_FUNCTION static inline
#endif
#define WALK_INLINE static inline __attribute__((always_inline))

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define WALK_ARM64 1
enum {
    WALK_BX = 19,
    WALK_FP = 29,
    WALK_LR = 30,
    WALK_SP = 31,
    WALK_REGISTERS = 32
};
#else
enum {
    WALK_AX = 0,
    WALK_BX = 3,
    WALK_FP = 6,
    WALK_SP = 7,
    WALK_REGISTERS = 16
};
#endif

enum {
    WALK_MAX_WORDS = 4096, /* a native frame takes one word, a runtime's three */
    WALK_MAX_FRAMES = 2048,
};

enum walk_runtime {
    WALK_RUNTIME_NONE,
    WALK_RUNTIME_HOTSPOT,
    WALK_RUNTIME_V8,
    WALK_RUNTIME_CPYTHON,
    WALK_RUNTIME_DENO, /* these two have no walker */
    WALK_RUNTIME_BUN,
    WALK_RUNTIME_PHP,
    WALK_RUNTIME_RUBY,
    WALK_RUNTIME_PERL,
    WALK_RUNTIME_BEAM,
    WALK_RUNTIME_CORECLR,
    WALK_RUNTIME_COUNT,
};

enum walk_result {
    WALK_CONTINUE,   /* go on from the state as it now is */
    WALK_COMPLETE,   /* the root was reached */
    WALK_INCOMPLETE, /* the caller cannot be found */
    WALK_TRUNCATED,  /* there is no room for more frames */
    WALK_NATIVE,     /* from a JIT step: treat this PC as native code */
    WALK_MISS,       /* BPF lacks the mapping or its rows, so the host must finish */
};

enum walk_frame_flags {
    WALK_FRAME_ENDS_GROUP = 1 << 0,
    WALK_FRAME_HAS_PLACE =
        1 << 1, /* `object` is its group's address on the C stack, to order it by */
};

/* A runtime's frame. Each runtime defines what `cookie`, `type`, `object` and `detail` mean. */
struct walk_frame {
    __u32 cookie;
    __u16 type;
    __u8 flags;   /* enum walk_frame_flags */
    __u8 runtime; /* enum walk_runtime; never 0, which marks a native frame's word */
    __u64 object;
    __u64 detail;
};

enum goroutine_state {
    GOROUTINE_UNKNOWN, /* not looked for yet */
    GOROUTINE_NOT_GO,
    GOROUTINE_NONE, /* a thread of Go's that is between goroutines */
    GOROUTINE_FOUND,
};

/* The goroutine that a thread runs, or works for on its system stack. */
struct walk_goroutine {
    __u64 low, high; /* its stack; 0 if there is none */
    __u64 sp, pc;    /* where it left that stack; `sp` is 0 if it has not */
    __u64 system_sp, system_high;
    __u32 state; /* enum goroutine_state */
    __u32 is_in_callback;
};

struct walk_registers {
    __u64 pc;
    /* By DWARF number. Past an interrupted frame, only WALK_SP, WALK_FP and WALK_BX are restored.
     */
    __u64 r[WALK_REGISTERS];
    __u64 thread_pointer; /* fsbase or tpidr_el0 */
    __u64 stack_start;    /* the main thread's stack pointer when the program began */
    __u16 interrupted;    /* `pc` is no return address: the top frame, or one under a signal */
    /* On arm64, r[WALK_SP] is only a lower bound after a step by frame pointer, because the frame
     * record may be anywhere in its frame. */
    __u16 sp_is_low;
    __u16 is_32_bit;
    __u16 guessed; /* some step so far was not by a compiler's rule */
    struct walk_goroutine goroutine;
    /* A copy of the stack may have a second piece, from elsewhere. These are its last bytes. */
    __u64 far_start;
    __u64 far_bytes;
};

struct walk {
    struct walk_registers registers;
    __u32 frame_count;
    __u32 word_count;
    __u64
        interpreters; /* a bit for each enum walk_runtime whose interpreter walk is still to run */
    /* For a runtime's use. Zeroed before each interpreter walk and before the native walk. */
    __u64 state[8];
    __u64 more_state[72]; /* likewise, but never zeroed */
    __u64 buffer[32];     /* scratch space, since BPF has only 512 bytes of stack in all */
#ifdef __bpf__
    __u64 runtime_hash; /* of the functions of the runtime frames so far; 0 if there are none */
    __u64 goroutine_address; /* of the g, with GOROUTINE_FOUND */
    struct walk_lookup lookup;
#else
    struct walk_source *source;
#endif
    __u64 words[WALK_MAX_WORDS];
};

#ifdef __bpf__
/* A bit for each enum walk_runtime. It is fixed before loading, so the verifier skips the code of a
 * runtime that is off. */
const volatile __u32 walk_disabled_runtimes;

WALK_INLINE bool walk_runtime_is_on(enum walk_runtime runtime)
{
    return !(walk_disabled_runtimes & 1U << runtime);
}

/* Reads the process's memory. In BPF, `size` needs a bound that the verifier can see. */
WALK_INLINE bool walk_read(struct walk *walk, __u64 address, void *out, __u32 size)
{
    (void)walk;
    return bpf_probe_read_user(out, size, (const void *)address) == 0;
}

/* These two are in lookup.h. */
WALK_INLINE bool walk_read_stack(struct walk *walk, __u64 address, __u64 *out);
WALK_INLINE const void *walk_runtime_data(struct walk *walk, enum walk_runtime runtime);

/* Fills in `registers.goroutine`, if that has not been done. It is in goroutine.h. */
WALK_INLINE void walk_find_goroutine(struct walk *walk);
#else
WALK_INLINE bool walk_runtime_is_on(enum walk_runtime runtime)
{
    (void)runtime;
    return true;
}

bool walk_read(struct walk *walk, __u64 address, void *out, __u32 size);

/* Reads an aligned word of the stack: faster than walk_read() in BPF, and on the host never from
 * the live process, whose stack has moved on. */
bool walk_read_stack(struct walk *walk, __u64 address, __u64 *out);

/* The WALK_RUNTIME_DATA_BYTES that the runtime set for this process when it attached, or NULL. */
const void *walk_runtime_data(struct walk *walk, enum walk_runtime runtime);

/* BPF has looked for it when it made the copy. */
WALK_INLINE void walk_find_goroutine(struct walk *walk)
{
    (void)walk;
}
#endif

/* The address to look up: a return address may already belong to the next function. */
WALK_INLINE __u64 walk_lookup_pc(const struct walk *walk)
{
    return walk->registers.pc - !walk->registers.interrupted;
}

/* Moves to the caller. */
WALK_INLINE enum walk_result walk_return(struct walk *walk, __u64 pc, __u64 sp, __u64 fp)
{
#ifdef WALK_ARM64
    pc &= (1ULL << 48) - 1; /* drops a pointer authentication code */
#endif
    walk->registers.pc = pc;
    walk->registers.r[WALK_SP] = sp;
    walk->registers.r[WALK_FP] = fp;
    walk->registers.interrupted = false;
    walk->registers.sp_is_low = false;
    return WALK_CONTINUE;
}

/* Moves to the caller through the record at the frame pointer: saved FP, then return address. */
WALK_INLINE enum walk_result walk_return_by_frame_pointer(struct walk *walk)
{
    __u64 record = walk->registers.r[WALK_FP];
    __u64 fp;
    __u64 pc;

    if (!walk_read_stack(walk, record, &fp) || !walk_read_stack(walk, record + 8, &pc))
        return WALK_INCOMPLETE;
    walk_return(walk, pc, record + 16, fp);
#ifdef WALK_ARM64
    walk->registers.sp_is_low = true;
#endif
    return WALK_CONTINUE;
}

/* Both return false when the stack is full; answer WALK_TRUNCATED then. */
WALK_INLINE bool walk_emit_native(struct walk *walk, __u64 address)
{
    __u64 at = walk->word_count;

    if (at >= WALK_MAX_WORDS || walk->frame_count >= WALK_MAX_FRAMES)
        return false;
    walk->words[at] = address & (~0ULL >> 8);
    walk->word_count = at + 1;
    walk->frame_count++;
    return true;
}

WALK_INLINE bool walk_emit(struct walk *walk, struct walk_frame frame)
{
    __u64 at = walk->word_count;

    if (at > WALK_MAX_WORDS - 3 || walk->frame_count >= WALK_MAX_FRAMES)
        return false;
    __builtin_memcpy(&walk->words[at], &frame, sizeof(frame));
#ifdef __bpf__
    walk->runtime_hash = (walk->runtime_hash + frame.object + frame.cookie) * 0x9e3779b97f4a7c15ULL;
#endif
    walk->word_count = at + 3;
    walk->frame_count++;
    return true;
}
