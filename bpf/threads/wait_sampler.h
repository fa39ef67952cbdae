/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Chooses the waits whose stacks are taken, without bias and at a bounded cost.
 *
 * A wait of length d is kept with probability min(1, d/T), and weighs max(d, T). A thread's short
 * waits are laid end to end in units of T, and one random point is picked in each unit. So the
 * weights stay within one T of the true total, and a periodic program cannot fall between the
 * points.
 *
 * T doubles whenever a CPU has used up its allowance of stacks. Each class of wait has its own T,
 * so that thousands of polling threads crowd out neither a busy thread's short waits nor its one
 * long stall.
 *
 * Most waits repeat all day, and a minute of them says as much as an hour. So the full allowance is
 * for bursts: it is paid from a credit, and falls to a sustained rate when that runs out. Waits
 * that are long, and new or unusual for their thread, always have the full allowance. */
#pragma once

#include "bpf/kernel/rings.h"

#define SAMPLER_UNIT_SHIFT 40
#define SAMPLER_UNIT (1LL << SAMPLER_UNIT_SHIFT)
#define SAMPLER_MAX_SHIFT 36
#define SAMPLER_WINDOW_NS 1000000000ULL
#define SAMPLER_CREDIT_WINDOWS 16
#define SAMPLER_SUSTAINED_DIVISOR 12
#define BRIEF_WAIT_NS 4000000
#define LONG_WAIT_NS 64000000
#define UNUSUAL_WAIT_FACTOR 8
#define USUAL_WAIT_MEMORY 64
/* After this many equal waits, the average is above 1 / UNUSUAL_WAIT_FACTOR of them. */
#define LEARNING_WAITS 16

enum wait_class {
    WAITS_BRIEF,
    WAITS_ROUTINE,
    WAITS_UNUSUAL,
    WAITS_NEW,
    WAITS_QUEUED, /* for a CPU, and new or unusual */
    WAIT_CLASSES
};

struct sampler {
    __u64 review_ns;
    __u64 earned_ns; /* credit has been earned up to here */
    __u32 doublings;
    __u32 allowance; /* stacks in this window */
    __u32 taken;
    __u32 spent; /* of the credit */
};

/* What a sampler is asked to keep to. */
struct sampler_limits {
    __u32 base_shift; /* the lowest T is 1 << this */
    __u32 allowance;  /* stacks a second */
    bool uses_credit;
};

/* One thread's place among its units. */
struct sampler_state {
    __s64 countdown; /* to the next point */
    __s64 point;     /* where in its unit that lies */
    __u64 usual_ns;  /* a moving average of the waits */
    __u64 waits;
    __u64 places; /* a byte for each of the last eight long waits: a hash of where it was */
};

static __always_inline __s64 sampler_random_point(void)
{
    return (__s64)bpf_get_prandom_u32() << (SAMPLER_UNIT_SHIFT - 32);
}

static __always_inline void sampler_start(struct sampler_state *state)
{
    state->point = sampler_random_point();
    state->countdown = state->point;
}

/* Earns credit at the sustained rate, and withholds more of the allowance as the credit runs out.
 */
static __always_inline void sampler_earn(struct sampler *sampler, __u32 allowance, __u64 now)
{
    __u32 sustained = allowance / SAMPLER_SUSTAINED_DIVISOR + 1;
    __u32 credit = allowance * SAMPLER_CREDIT_WINDOWS;
    __u64 windows = (now - sampler->earned_ns) / SAMPLER_WINDOW_NS;
    __u64 spent = sampler->spent < credit ? sampler->spent : credit;

    spent -= windows * sustained < spent ? windows * sustained : spent;
    sampler->earned_ns += windows * SAMPLER_WINDOW_NS;
    sampler->spent = spent;
    sampler->allowance = sustained + (credit - spent) * 4 / SAMPLER_CREDIT_WINDOWS;
    if (sampler->allowance > allowance)
        sampler->allowance = allowance;
}

/* Halves T for each window that has passed with room to spare. */
static __noinline void sampler_review(struct sampler *sampler, __u32 allowance, __u64 now)
{
    __u64 halvings = (now - sampler->review_ns) / SAMPLER_WINDOW_NS;

    sampler_earn(sampler, allowance, now);
    halvings += sampler->taken * 2 < sampler->allowance;
    halvings += sampler->taken * 8 < sampler->allowance;
    sampler->doublings -= halvings < sampler->doublings ? halvings : sampler->doublings;
    sampler->taken = 0;
    sampler->review_ns = now + SAMPLER_WINDOW_NS;
}

static __always_inline void sampler_charge(struct sampler *sampler, bool uses_credit, __u64 now)
{
    sampler->spent += uses_credit;
    if (++sampler->taken <= sampler->allowance)
        return;
    if (sampler->doublings < SAMPLER_MAX_SHIFT)
        sampler->doublings++;
    /* Starting from half stops the next review from undoing this. */
    sampler->taken = sampler->allowance / 2 + 1;
    sampler->review_ns = now + SAMPLER_WINDOW_NS / 2;
}

/* Returns how many points the countdown has passed, and sets it to the next. */
static __noinline __u64 sampler_pass_points(struct sampler_state *state)
{
    __u64 points = 0;

    /* A wait shorter than one unit touches two units at most. */
    for (int i = 0; i < 2 && state->countdown < 0; i++) {
        __s64 next = sampler_random_point();

        state->countdown += SAMPLER_UNIT - state->point + next;
        state->point = next;
        points++;
    }
    return points;
}

/* Notes where a long wait was, and returns whether at most one of the last eight was there too. */
static __always_inline bool sampler_is_elsewhere(struct sampler_state *state, __u64 place)
{
    const __u64 ones = 0x0101010101010101ULL;
    __u64 hash = place * 0x9e3779b97f4a7c15ULL >> 56;
    __u64 differences = state->places ^ hash * ones;
    /* The top bit of each byte that is 0. */
    __u64 same = ~(((differences & 0x7f * ones) + 0x7f * ones) | differences | 0x7f * ones);

    state->places = state->places << 8 | hash;
    return !(same & (same - 1));
}

static __always_inline enum wait_class sampler_classify(struct sampler_state *state,
                                                        __u64 length_ns, __u64 place)
{
    __u64 usual_ns = state->usual_ns;
    bool is_elsewhere = place && sampler_is_elsewhere(state, place);

    state->usual_ns = usual_ns - usual_ns / USUAL_WAIT_MEMORY + length_ns / USUAL_WAIT_MEMORY;
    state->waits++;
    if (length_ns < BRIEF_WAIT_NS)
        return WAITS_BRIEF;
    /* A new thread has no average yet, so its waits would all look unusual. Many new polling
     * threads would then use up the allowance for real stalls. */
    if (state->waits <= LEARNING_WAITS)
        return length_ns < LONG_WAIT_NS ? WAITS_ROUTINE : WAITS_NEW;
    /* A worker with little to do waits for work as long as it stalls, but at another place. */
    if (is_elsewhere)
        return WAITS_UNUSUAL;
    return length_ns / UNUSUAL_WAIT_FACTOR < usual_ns ? WAITS_ROUTINE : WAITS_UNUSUAL;
}

/* Returns the weight of an amount, of nanoseconds or of bytes, or 0 if it is not to be kept. */
static __always_inline __u64 sampler_pick(struct sampler *sampler, struct sampler_state *state,
                                          __u64 amount, struct sampler_limits limits, __u64 now)
{
    __u64 weight = amount;
    __u32 shift;

    if (now > sampler->review_ns)
        sampler_review(sampler, limits.allowance, now);
    shift = limits.base_shift + sampler->doublings;
    if (shift > SAMPLER_MAX_SHIFT)
        shift = SAMPLER_MAX_SHIFT;
    if (!(amount >> shift)) {
        state->countdown -= amount << (SAMPLER_UNIT_SHIFT - shift);
        if (state->countdown >= 0)
            return 0;
        weight = sampler_pass_points(state) << shift;
    }
    sampler_charge(sampler, limits.uses_credit, now);
    return weight;
}

/* Returns the weight of a wait, or 0 if it is not to be kept. `*is_routine` is false for one that
 * is long, and new or unusual for its thread. `place` tells apart where the thread blocks
 * for LONG_WAIT_NS or more, and is 0 for other waits. Brief waits have units of their own, in
 * `brief`: with shared ones, chance would decide which class gets a point, and so its weight. */
static __always_inline __u64 sampler_weigh(struct sampler samplers[WAIT_CLASSES],
                                           struct sampler_state *state, struct sampler_state *brief,
                                           __u64 length_ns, __u64 place, bool is_queued, __u64 now,
                                           bool *is_routine)
{
    enum wait_class class = sampler_classify(state, length_ns, place);
    struct sampler_limits limits = {
        .base_shift = settings.wait_shift,
        .allowance = settings.wait_allowance * (class == WAITS_BRIEF ? 3 : 1),
        .uses_credit = class == WAITS_BRIEF || class == WAITS_ROUTINE,
    };

    *is_routine = limits.uses_credit;
    /* One busy moment of a CPU delays every poller on it, which would crowd out real stalls. */
    if (is_queued && !limits.uses_credit)
        class = WAITS_QUEUED;
    return sampler_pick(&samplers[class], class == WAITS_BRIEF ? brief : state, length_ns, limits,
                        now);
}
