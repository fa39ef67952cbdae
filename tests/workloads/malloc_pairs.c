/* Allocates and frees small blocks.
 *
 * usage: malloc_pairs [PER_SECOND]. With a rate it keeps to that until it is ended, in blocks of
 * 200 bytes. Without one it prints the least CPU nanoseconds that a pair took, for each line of
 * input. */
/* flags: -fno-builtin */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    LIVE_BLOCKS = 64,
    TICK_NS = 1000000,
    NS_PER_SECOND = 1000000000
};

__attribute__((noinline)) static void allocate(long pairs, size_t size)
{
    static void *blocks[LIVE_BLOCKS];

    for (long i = 0; i < pairs; i++) {
        free(blocks[i % LIVE_BLOCKS]);
        blocks[i % LIVE_BLOCKS] = malloc(size);
    }
}

static double cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * NS_PER_SECOND + (double)now.tv_nsec;
}

static void keep_pace(long per_second)
{
    struct timespec due;

    for (clock_gettime(CLOCK_MONOTONIC, &due);;) {
        allocate(per_second * TICK_NS / NS_PER_SECOND, 200);
        due.tv_sec += (due.tv_nsec + TICK_NS) / NS_PER_SECOND;
        due.tv_nsec = (due.tv_nsec + TICK_NS) % NS_PER_SECOND;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
}

int main(int argc, char **argv)
{
    const long pairs = 50000;

    setlinebuf(stdout);
    puts("ready");
    if (argc > 1)
        keep_pace(atol(argv[1]));
    for (char line[32]; fgets(line, sizeof(line), stdin);) {
        double least_ns = 1e18;

        for (int round = 0; round < atoi(line); round++) {
            double began_ns = cpu_ns();

            allocate(pairs, 32);

            double took_ns = cpu_ns() - began_ns;

            least_ns = took_ns < least_ns ? took_ns : least_ns;
        }
        printf("%.2f\n", least_ns / (double)pairs);
    }
    return 0;
}
