/* Threads whose waits are known. Each measures its own, since a busy machine stretches them. */
#include "crew.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static sem_t turns[2];
static atomic_bool finished;
static long round_ns;

/* Adds the time for which `call` kept the thread off the CPU. */
#define MEASURE(total_ns, call)                                                                    \
    do {                                                                                           \
        (total_ns) -= now_ns(CLOCK_MONOTONIC) - now_ns(CLOCK_THREAD_CPUTIME_ID);                   \
        call;                                                                                      \
        (total_ns) += now_ns(CLOCK_MONOTONIC) - now_ns(CLOCK_THREAD_CPUTIME_ID);                   \
    } while (0)

NAMED static void wait_for_lock(void)
{
    pthread_mutex_lock(&locks[0]);
}

NAMED static void wait_in_sleep(long ns)
{
    rest(ns);
}

NAMED static void release_lock(void)
{
    pthread_mutex_unlock(&locks[0]);
}

/* The holder takes the lock while the waiter sleeps, and keeps it to the end of the round. */
static void hold(struct member *member)
{
    for (long i = 0; i < member->amount; i++) {
        sem_wait(&turns[0]);
        pthread_mutex_lock(&locks[0]);
        rest(round_ns);
        release_lock();
    }
}

static void want(struct member *member)
{
    for (long i = 0; i < member->amount; i++) {
        sem_post(&turns[0]);
        MEASURE(member->measured_ns[1], wait_in_sleep(round_ns * 3 / 10));
        MEASURE(member->measured_ns[0], wait_for_lock());
        pthread_mutex_unlock(&locks[0]);
    }
}

static void mix(long rounds, long round_us)
{
    prctl(PR_SET_TIMERSLACK, 1);
    round_ns = round_us * US;
    crew_run(CREW({"holder", hold, -1, rounds}, {"waiter", want, -1, rounds}));
}

NAMED static void stall(void)
{
    rest(100 * MS);
}

static void serve(struct member *member)
{
    for (long i = 0; i < member->amount; i++) {
        for (int rally = 0; rally < 20000; rally++) {
            sem_post(&turns[0]);
            sem_wait(&turns[1]);
        }
        MEASURE(member->measured_ns[0], stall());
    }
    finished = true;
    sem_post(&turns[0]);
}

static void return_serve(struct member *member)
{
    while (sem_wait(&turns[0]) == 0 && !finished)
        sem_post(&turns[1]);
}

static void stalls(long count, long unused)
{
    crew_run(CREW({"server", serve, 0, count}, {"returner", return_serve, 0}));
}

static inline __attribute__((always_inline)) void take_both(int first)
{
    pthread_mutex_lock(&locks[first]);
    sem_post(&turns[first]);
    sem_wait(&turns[!first]);
    if (first)
        announce_ready();
    pthread_mutex_lock(&locks[!first]);
}

NAMED static void take_a_then_b(struct member *member)
{
    take_both(0);
}

NAMED static void take_b_then_a(struct member *member)
{
    take_both(1);
}

static void deadlock(long unused, long also_unused)
{
    crew_run(CREW({"ab", take_a_then_b, -1}, {"ba", take_b_then_a, -1}));
}

NAMED static void long_wait(struct member *member)
{
    MEASURE(member->measured_ns[0], sem_wait(&turns[0]));
}

/* While they wait, one thread is renamed and one is moved; then all exit. */
static void upheaval(long ms, long unused)
{
    struct member members[] = {
        {"before", long_wait, -1}, {"moved", long_wait, 0}, {"plain", long_wait, -1}};
    cpu_set_t others;
    cpu_set_t own;

    crew_start(members, 3);
    rest(ms * MS / 2);
    pthread_setname_np(members[0].thread, "after");
    sched_getaffinity(0, sizeof(others), &others);
    pthread_getaffinity_np(members[1].thread, sizeof(own), &own);
    CPU_XOR(&others, &others, &own);
    pthread_setaffinity_np(members[1].thread, sizeof(others), &others);
    rest(ms * MS / 2);
    for (int i = 0; i < 3; i++)
        sem_post(&turns[0]);
    for (int i = 0; i < 3; i++)
        pthread_join(members[i].thread, NULL);
}

NAMED static void on_lock(struct member *member)
{
    pthread_mutex_lock(&locks[0]);
}

NAMED static void on_pipe(struct member *member)
{
    int ends[2];

    if (pipe(ends) != 0 || read(ends[0], ends, 1) != 0)
        abort();
}

NAMED static void on_network(struct member *member)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    if (bind(listener, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        listen(listener, 1) != 0)
        abort();
    accept(listener, NULL, NULL);
}

NAMED static void on_poll(struct member *member)
{
    poll(NULL, 0, -1);
}

NAMED static void on_sleep(struct member *member)
{
    sleep(3600);
}

NAMED static void on_child(struct member *member)
{
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
    }
    wait(NULL);
}

static void reasons(long unused, long also_unused)
{
    pthread_mutex_lock(&locks[0]);
    crew_run(CREW({"lock", on_lock, -1}, {"pipe", on_pipe, -1}, {"network", on_network, -1},
                  {"poll", on_poll, -1}, {"sleep", on_sleep, -1}, {"child", on_child, -1}));
}

NAMED static void on_disk(int fd, const char *block, size_t size)
{
    if (pwrite(fd, block, size, 0) < 0 || fsync(fd) != 0)
        abort();
}

NAMED static void on_page_fault(int fd, size_t size)
{
    volatile char *pages;

    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    pages = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    madvise((void *)pages, size, MADV_RANDOM);
    for (size_t at = 0; at < size; at += 16384)
        (void)pages[at];
    munmap((void *)pages, size);
}

/* Writes a file in the working directory and reads it back from the disk, until it is killed. */
static void storage(long unused, long also_unused)
{
    static char block[1 << 18];
    int fd = open(".", O_TMPFILE | O_RDWR, 0600);

    for (;;) {
        on_disk(fd, block, sizeof(block));
        on_page_fault(fd, sizeof(block));
        rest(10 * MS);
    }
}

NAMED static void *over_untouched_pages(void *unused)
{
    char untouched[64 << 10];

    __asm__ volatile("" : : "r"(untouched) : "memory");
    announce_ready();
    pause();
    return NULL;
}

/* Blocks on a stack that is the file on standard input, of which some pages were never read. */
static void mapped_stack(long size_bytes, long unused)
{
    void *stack = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, STDIN_FILENO, 0);
    pthread_attr_t attributes;
    pthread_t thread;

    if (stack == MAP_FAILED || madvise(stack, size_bytes, MADV_RANDOM) != 0 ||
        pthread_attr_init(&attributes) != 0 ||
        pthread_attr_setstack(&attributes, stack, size_bytes) != 0 ||
        pthread_create(&thread, &attributes, over_untouched_pages, NULL) != 0)
        abort();
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"mix", mix},
        {"stalls", stalls},
        {"deadlock", deadlock},
        {"upheaval", upheaval},
        {"reasons", reasons},
        {"storage", storage},
        {"mapped_stack", mapped_stack},
        {NULL},
    };

    sem_init(&turns[0], 0, 0);
    sem_init(&turns[1], 0, 0);
    return crew_main(argc, argv, scenarios);
}
