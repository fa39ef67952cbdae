/* Loads that are dear to a profiler. Each prints "ready", and runs until it is killed. */
#include "crew.h"

#include <signal.h>
#include <sys/wait.h>

/* Calls `step` so many times a second, and does not make up for time that it has lost. */
static void repeat(long per_second, void (*step)(void))
{
    announce_ready();
    for (int64_t due_ns = 0;; step()) {
        int64_t time_ns = now_ns(CLOCK_MONOTONIC);

        due_ns = due_ns + 100 * MS < time_ns ? time_ns : due_ns + 1000 * MS / (per_second ?: 1);
        if (due_ns > time_ns)
            rest(due_ns - time_ns);
    }
}

/* As a shell does. */
static void run_program(void)
{
    pid_t pid = fork();

    if (pid == 0) {
        execl("/bin/true", "true", NULL);
        _exit(EXIT_FAILURE);
    }
    waitpid(pid, NULL, 0);
}

static void execs(long per_second, long unused)
{
    repeat(per_second, run_program);
}

NAMED static void *short_life(void *unused)
{
    burn(50 * US);
    rest(200 * US);
    return NULL;
}

static void run_thread(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, short_life, NULL) == 0)
        pthread_detach(thread);
}

static void churn(long per_second, long unused)
{
    repeat(per_second, run_thread);
}

NAMED static void long_nap(long ns)
{
    rest(3 * ns);
}

NAMED static void short_nap(long ns)
{
    rest(ns);
}

static void *keep_napping(void *ns)
{
    for (;;) {
        long_nap(*(long *)ns);
        short_nap(*(long *)ns);
    }
    return NULL;
}

NAMED static void rare_stall(void)
{
    rest(100 * MS);
}

static void *poll_for_signal(void *signals)
{
    for (;;)
        if (sigtimedwait(signals, NULL, &(struct timespec){0, 5 * MS}) > 0)
            rare_stall();
    return NULL;
}

/* Threads that spend three quarters of their time in one wait, and a quarter in another. With more
 * than one, another polls, and stalls once at each SIGUSR1. */
static void naps(long count, long short_ms)
{
    long short_ns = short_ms * MS;
    pthread_t thread;
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    if (count > 1 && pthread_create(&thread, NULL, poll_for_signal, &signals) != 0)
        abort();
    for (long i = 0; i < count; i++)
        if (pthread_create(&thread, NULL, keep_napping, &short_ns) != 0)
            abort();
    announce_ready();
    pause();
}

NAMED static void *spin(void *unused)
{
    for (;;)
        burn(1000 * MS);
    return NULL;
}

static void spinners(long count, long unused)
{
    pthread_t thread;

    for (long i = 0; i < count; i++)
        if (pthread_create(&thread, NULL, spin, NULL) != 0)
            abort();
    announce_ready();
    pause();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"execs", execs}, {"churn", churn}, {"naps", naps}, {"spinners", spinners}, {NULL},
    };

    return crew_main(argc, argv, scenarios);
}
