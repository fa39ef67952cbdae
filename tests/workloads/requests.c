/* Servers with one slow moment among many quick ones, which say when that was. */
#include "crew.h"

#include <fcntl.h>
#include <semaphore.h>
#include <sys/file.h>

#define LOCK_FILE "orders.lock"

enum {
    WORKERS = 4
};

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;
static long queued;
static sem_t answered;
static sem_t locked;
static long stall_ms;

NAMED static void save_order(int lock)
{
    int64_t asked_ns = now_ns(CLOCK_REALTIME);

    flock(lock, LOCK_EX);
    int64_t waited_ns = now_ns(CLOCK_REALTIME) - asked_ns;

    burn(100 * US);
    flock(lock, LOCK_UN);
    if (waited_ns > stall_ms * MS / 2)
        printf("{\"tid\": %d, \"from_ns\": %ld, \"wait_ns\": %ld}\n", gettid(), asked_ns,
               waited_ns);
}

NAMED static void take_request(void)
{
    pthread_mutex_lock(&queue_lock);
    while (!queued)
        pthread_cond_wait(&queue_filled, &queue_lock);
    queued--;
    pthread_mutex_unlock(&queue_lock);
}

NAMED static void *serve(void *unused)
{
    int lock = open(LOCK_FILE, O_RDWR | O_CREAT, 0600);

    pthread_setname_np(pthread_self(), "worker");
    for (;;) {
        take_request();
        save_order(lock);
        sem_post(&answered);
    }
    return NULL;
}

NAMED static void compact_orders(int lock)
{
    flock(lock, LOCK_EX);
    sem_post(&locked);
    rest(stall_ms * MS);
    flock(lock, LOCK_UN);
}

static void *compact(void *unused)
{
    pthread_setname_np(pthread_self(), "compactor");
    compact_orders(open(LOCK_FILE, O_RDWR | O_CREAT, 0600));
    return NULL;
}

static void start(void *(*work)(void *), long count)
{
    pthread_t thread;

    for (long i = 0; i < count; i++)
        if (pthread_create(&thread, NULL, work, NULL))
            exit(1);
}

NAMED static void send_request(void)
{
    pthread_mutex_lock(&queue_lock);
    queued++;
    pthread_mutex_unlock(&queue_lock);
    pthread_cond_signal(&queue_filled);
    rest(1 * MS);
}

/* Stays for a second after the last request, so that the pool's waits for work are the longest. */
static void flock_once(long requests, long ms)
{
    stall_ms = ms;
    sem_init(&answered, 0, 0);
    sem_init(&locked, 0, 0);
    start(serve, WORKERS);
    for (long i = 0; i < requests; i++) {
        if (i == requests / 2) {
            start(compact, 1);
            sem_wait(&locked);
        }
        send_request();
        while (sem_trywait(&answered))
            rest(1 * MS);
    }
    rest(1000 * MS);
}

NAMED static void *poll_queue(void *unused)
{
    pthread_setname_np(pthread_self(), "poller");
    for (;;)
        rest((200 + gettid() % 200) * MS);
    return NULL;
}

/* The same among so many threads that poll. */
static void crowded(long pollers, long ms)
{
    start(poll_queue, pollers);
    flock_once(1000, ms);
}

/* A large pool with little to do, whose waits for work are half as long as its stalls. */
static void light(long stalls, long ms)
{
    stall_ms = ms;
    sem_init(&answered, 0, 0);
    sem_init(&locked, 0, 0);
    start(serve, 16);
    for (long i = 1; i <= 150 * stalls; i++) {
        if (i % 150 == 0) {
            start(compact, 1);
            sem_wait(&locked);
        }
        send_request();
        sem_wait(&answered);
        rest(9 * MS);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"flock", flock_once}, {"crowded", crowded}, {"light", light}};

    for (size_t i = 0; argc == 4 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run(atol(argv[2]), atol(argv[3]));
            return 0;
        }
    }
    return 2;
}
