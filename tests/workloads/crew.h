/* Named threads that report, as one line of JSON each, what the kernel says of them; and a main()
 * that picks a scenario by name. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noipa))
#define MS 1000000L
#define US 1000L

struct member {
    const char *name;
    void (*work)(struct member *member);
    int cpu; /* an index into the CPUs that the process may use, or -1 for all of them */
    long amount;
    int64_t measured_ns[2]; /* for the scenario to fill in */
    int64_t born_ns;
    pthread_t thread;
};

struct scenario {
    const char *name;
    void (*run)(long amount, long second_amount);
};

static inline int64_t now_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static inline __attribute__((always_inline)) void rest(long ns)
{
    nanosleep(&(struct timespec){ns / (1000 * MS), ns % (1000 * MS)}, NULL);
}

static inline __attribute__((always_inline)) void burn(long ns)
{
    for (int64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + ns;
         now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
        for (int i = 0; i < 20000; i++)
            __asm__ volatile("");
}

/* Pins the calling thread, and returns the CPU's number. */
static inline int pin(int index)
{
    cpu_set_t allowed;
    cpu_set_t one;
    int cpu = -1;

    sched_getaffinity(getpid(), sizeof(allowed), &allowed);
    for (int left = index % CPU_COUNT(&allowed); left >= 0; left -= CPU_ISSET(cpu, &allowed) != 0)
        cpu++;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof(one), &one);
    return cpu;
}

static inline void *member_main(void *data)
{
    struct member *member = data;
    int cpu = member->cpu < 0 ? -1 : pin(member->cpu);
    struct rusage usage;

    pthread_setname_np(pthread_self(), member->name);
    member->work(member);
    getrusage(RUSAGE_THREAD, &usage);
    printf("{\"name\": \"%s\", \"tid\": %d, \"cpu\": %d, \"cpu_ns\": %ld, \"life_ns\": %ld, "
           "\"voluntary\": %ld, \"involuntary\": %ld, \"measured_ns\": [%ld, %ld]}\n",
           member->name, gettid(), cpu, now_ns(CLOCK_THREAD_CPUTIME_ID),
           now_ns(CLOCK_MONOTONIC) - member->born_ns, usage.ru_nvcsw, usage.ru_nivcsw,
           member->measured_ns[0], member->measured_ns[1]);
    return NULL;
}

static inline void crew_start(struct member *members, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        members[i].born_ns = now_ns(CLOCK_MONOTONIC);
        if (pthread_create(&members[i].thread, NULL, member_main, &members[i]) != 0)
            abort();
    }
}

static inline void crew_run(struct member *members, size_t count)
{
    crew_start(members, count);
    for (size_t i = 0; i < count; i++)
        pthread_join(members[i].thread, NULL);
}

#define CREW(...)                                                                                  \
    (struct member[]){__VA_ARGS__}, sizeof((struct member[]){__VA_ARGS__}) / sizeof(struct member)

static inline void announce_ready(void)
{
    puts("ready");
    fflush(stdout);
}

static inline int crew_main(int argc, char **argv, const struct scenario *scenarios)
{
    for (; argc > 1 && scenarios->name; scenarios++) {
        if (strcmp(argv[1], scenarios->name) == 0) {
            scenarios->run(argc > 2 ? strtol(argv[2], NULL, 10) : 0,
                           argc > 3 ? strtol(argv[3], NULL, 10) : 0);
            return 0;
        }
    }
    fprintf(stderr, "usage: %s SCENARIO [AMOUNT [AMOUNT]]\n", argv[0]);
    return 2;
}
