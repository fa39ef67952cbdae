/* Decides when one process's probes are attached, and estimates what was allocated while they were
 * not. It is arithmetic alone: the prober tells it what each stretch of time held.
 *
 * Credit grows by the budget's share of the process's CPU time, and probes spend it. They stay
 * attached while it lasts, so a program that allocates little is probed all the time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct stretch {
    uint64_t wall_ns;
    uint64_t cpu_ns;   /* the process's, with the probes' own */
    uint64_t probe_ns; /* what the hits that were seen cost */
    uint64_t bytes;
};

struct duty {
    double budget; /* from 0 to 1 */
    double credit_ns;
    /* Sums over recent windows, of which the older weigh less. */
    double cpu_ns;
    double probe_ns;
    double bytes;
    double wall_ns;
    /* The same over recent rests. */
    double rest_cpu_ns;
    double rest_wall_ns;
};

struct duty duty_start(double budget_percent);

/* What the hits of a stretch are taken to have cost the process. */
uint64_t duty_cost_ns(struct stretch stretch);

/* Part of a window. Returns whether the probes may stay. */
bool duty_spend(struct duty *duty, struct stretch stretch);

/* Probes were being attached or detached: they cost as in a window, though hits went unseen. Both
 * this and duty_rest() return an estimate of the bytes that were allocated. */
uint64_t duty_switch(struct duty *duty, struct stretch stretch);
uint64_t duty_rest(struct duty *duty, struct stretch stretch);

/* `luck` is random, from 0 to 1. Without it, windows could always fall on the same phase of a
 * periodic program. */
bool duty_may_resume(const struct duty *duty, double luck);

/* Whether probes took so much of the windows' time that the program's own speed cannot be told. */
bool duty_gives_lower_bound(const struct duty *duty);
