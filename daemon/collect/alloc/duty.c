/* Keeps the credit that allocation probes spend, and estimates the rate of allocation. */
#include "collect/alloc/duty.h"

#include <glib.h>

#include "base/clock.h"

/* An idle process would never earn a window, so it earns as if it used this much of a CPU. */
#define IDLE_LOAD 0.1
/* At most this much CPU time's credit is saved up for a burst. */
#define SAVINGS_NS (2.0 * NS_PER_SECOND)
/* Estimates rest on about this much CPU time in windows. */
#define MEMORY_NS (200.0 * NS_PER_MS)
/* A hit is timed in a tight loop, with a program that returns at once. In a JVM it costs twice
 * that. */
#define COST_MARGIN 2
#define DOMINANT_SHARE (1.0 / 3)
/* Probes make a program take at most so many times the CPU time. If it takes less than that in a
 * rest, it is doing less. */
#define WORST_SLOWDOWN 100
/* A program that takes more of a CPU than this in a rest is not waiting for its work. */
#define PACED_LOAD 0.2

struct duty duty_start(double budget_percent)
{
    return (struct duty){budget_percent / 100, budget_percent / 100 * SAVINGS_NS / 2};
}

static double probe_share(const struct duty *duty)
{
    return duty->cpu_ns > 0 ? MIN(duty->probe_ns / duty->cpu_ns, 1) : 0;
}

static double with_margin(double cost_ns, struct stretch stretch)
{
    return MIN(COST_MARGIN * cost_ns, MAX(cost_ns, stretch.cpu_ns));
}

uint64_t duty_cost_ns(struct stretch stretch)
{
    return with_margin(stretch.probe_ns, stretch);
}

static void settle(struct duty *duty, struct stretch stretch, double cost_ns)
{
    double earned_ns = duty->budget * MAX(stretch.cpu_ns, IDLE_LOAD * stretch.wall_ns);

    cost_ns = with_margin(cost_ns, stretch);
    duty->credit_ns = MIN(duty->credit_ns + earned_ns - cost_ns, duty->budget * SAVINGS_NS);
}

/* What the program allocates in a nanosecond of its own. */
static double own_rate(const struct duty *duty)
{
    double own_ns = duty->cpu_ns * (1 - MIN(probe_share(duty), DOMINANT_SHARE));

    return own_ns > 0 ? duty->bytes / own_ns : 0;
}

/* The same for a program that waits for its work. It keeps its pace in a window, however much of
 * its CPU time the probes take, and a rest shows how much that pace takes without them. One that
 * they do slow down allocates faster than this. */
static double paced_rate(const struct duty *duty)
{
    if (duty->wall_ns <= 0 || duty->rest_wall_ns <= 0 || duty->cpu_ns <= 0)
        return 0;

    double own_load =
        MAX(duty->rest_cpu_ns / duty->rest_wall_ns, duty->cpu_ns / duty->wall_ns / WORST_SLOWDOWN);

    return own_load < PACED_LOAD ? duty->bytes / duty->wall_ns / own_load : 0;
}

bool duty_spend(struct duty *duty, struct stretch stretch)
{
    double kept = MEMORY_NS / (MEMORY_NS + stretch.cpu_ns);

    duty->cpu_ns = duty->cpu_ns * kept + stretch.cpu_ns;
    duty->probe_ns = duty->probe_ns * kept + stretch.probe_ns;
    duty->bytes = duty->bytes * kept + stretch.bytes;
    duty->wall_ns = duty->wall_ns * kept + stretch.wall_ns;
    settle(duty, stretch, stretch.probe_ns);
    return duty->budget >= 1 || duty->credit_ns >= 0;
}

uint64_t duty_switch(struct duty *duty, struct stretch stretch)
{
    settle(duty, stretch, probe_share(duty) * stretch.cpu_ns);
    return own_rate(duty) * (1 - MIN(probe_share(duty), DOMINANT_SHARE)) * stretch.cpu_ns;
}

uint64_t duty_rest(struct duty *duty, struct stretch stretch)
{
    double kept = MEMORY_NS / (MEMORY_NS + stretch.cpu_ns);

    /* A time in which the program did nothing says nothing of what its work takes. */
    if (stretch.cpu_ns) {
        duty->rest_cpu_ns = duty->rest_cpu_ns * kept + stretch.cpu_ns;
        duty->rest_wall_ns = duty->rest_wall_ns * kept + stretch.wall_ns;
    }
    settle(duty, stretch, stretch.probe_ns);
    return MAX(own_rate(duty), duty_gives_lower_bound(duty) ? paced_rate(duty) : 0) *
           stretch.cpu_ns;
}

bool duty_may_resume(const struct duty *duty, double luck)
{
    return duty->credit_ns >= luck * duty->budget * SAVINGS_NS / 2;
}

bool duty_gives_lower_bound(const struct duty *duty)
{
    return probe_share(duty) > DOMINANT_SHARE;
}
