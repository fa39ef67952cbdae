/* Threads whose use of the CPU is known. Amounts are milliseconds unless a scenario says otherwise.
 */
#include "crew.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>

NAMED static void sixty(void)
{
    burn(6 * MS);
}

NAMED static void thirty(void)
{
    burn(3 * MS);
}

NAMED static void ten(void)
{
    burn(1 * MS);
}

static void divide(struct member *member)
{
    for (long spent_ms = 0; spent_ms < member->amount; spent_ms += 10) {
        sixty();
        thirty();
        ten();
        /* Out of step with any sampling clock. */
        for (long i = random() % 4; i > 0; i--)
            sched_yield();
    }
}

static void split(long ms, long unused)
{
    crew_run(CREW({"split", divide, -1, ms}));
}

NAMED static void spin(struct member *member)
{
    burn(member->amount * MS);
}

static void alternate(struct member *member)
{
    for (long i = 0; i < member->amount; i++) {
        burn(1 * MS);
        rest(500 * US);
    }
}

static void doze(struct member *member)
{
    rest(member->amount * MS);
}

static void hop(struct member *member)
{
    for (long i = 0; i < member->amount / 10; i++) {
        int64_t before_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);

        pin((int)(i % 2));
        burn(i % 2 ? 2 * MS : 6 * MS);
        member->measured_ns[i % 2] += now_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    }
}

/* A thread's own report lacks the switches of its printing and its exit. The process's counts keep
 * those of ended threads, so a last line gives their sum. */
static void mixed(long ms, long unused)
{
    struct rusage all;
    struct rusage own;

    crew_run(
        CREW({"alternate", alternate, -1, ms}, {"doze", doze, -1, 2 * ms}, {"hop", hop, 0, ms}));
    rest(200 * MS); /* a join returns before the thread has ended */
    getrusage(RUSAGE_SELF, &all);
    getrusage(RUSAGE_THREAD, &own);
    printf("{\"name\": \"ended\", \"voluntary\": %ld, \"involuntary\": %ld}\n",
           all.ru_nvcsw - own.ru_nvcsw, all.ru_nivcsw - own.ru_nivcsw);
}

static void rivals(long ms, long unused)
{
    crew_run(CREW({"left", spin, 0, ms}, {"right", spin, 0, ms}, {"doze", doze, 0, ms}));
}

static void spinner(long ms, long cpu)
{
    crew_run(CREW({"spin", spin, (int)cpu, ms}));
}

static long queued_ns(void)
{
    char text[128] = "";
    int fd = open("/proc/thread-self/schedstat", O_RDONLY);

    if (read(fd, text, sizeof(text) - 1) <= 0)
        abort();
    close(fd);
    return strtol(strchr(text, ' '), NULL, 10);
}

/* Grows only while the thread neither runs nor queues, by the kernel's own figures. */
static int64_t unexplained_ns(void)
{
    for (;;) {
        long before_ns = queued_ns();
        int64_t gap_ns = now_ns(CLOCK_MONOTONIC) - now_ns(CLOCK_THREAD_CPUTIME_ID);

        if (queued_ns() == before_ns)
            return gap_ns - before_ns;
    }
}

static void spin_and_measure(struct member *member)
{
    int64_t before_ns = unexplained_ns();

    spin(member);
    member->measured_ns[0] = unexplained_ns() - before_ns;
}

static void stolen(long ms, long unused)
{
    crew_run(CREW({"steady", spin_and_measure, -1, ms}));
}

/* Each bit of `path` picks one of two callers, so every value has a stack of its own. */
NAMED static void fork_right(unsigned path, int depth);

NAMED static void fork_left(unsigned path, int depth) // NOLINT(misc-no-recursion): the workload
{
    if (depth == 0)
        burn(20 * US);
    else
        (path & 1 ? fork_right : fork_left)(path >> 1, depth - 1);
}

NAMED static void fork_right(unsigned path, int depth) // NOLINT(misc-no-recursion): the workload
{
    if (depth == 0)
        burn(20 * US);
    else
        (path & 1 ? fork_right : fork_left)(path >> 1, depth - 1);
}

NAMED static void hot_path(long ns)
{
    burn(ns);
}

static void wander(struct member *member)
{
    for (unsigned path = 0; path < member->amount; path++)
        fork_left(path, 17);
    member->measured_ns[0] = now_ns(CLOCK_THREAD_CPUTIME_ID);
    hot_path(member->measured_ns[0] / 3);
}

static void paths(long count, long unused)
{
    crew_run(CREW({"paths", wander, -1, count}));
}

NAMED static void *keep_polling(void *interval_ms)
{
    while (poll(NULL, 0, *(int *)interval_ms) == 0)
        continue;
    return NULL;
}

/* Threads that wake at an interval, or never if it is -1. */
static void crowd(long count, long interval)
{
    int interval_ms = (int)interval;
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    for (long i = 0; i < count; i++)
        if (pthread_create(&thread, &attributes, keep_polling, &interval_ms) != 0)
            abort();
    announce_ready();
    pause();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"split", split},   {"mixed", mixed}, {"rivals", rivals}, {"spinner", spinner},
        {"stolen", stolen}, {"paths", paths}, {"crowd", crowd},   {NULL},
    };

    return crew_main(argc, argv, scenarios);
}
