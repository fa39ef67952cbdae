/* Waits with known objects and holders. It prints "ready", and when its standard input ends, the
 * nanoseconds that its threads waited for the lock, or the port of its server.
 *
 *   locks mutex|heap|rwlock|flock PATH   a writer holds a lock for 20 ms, three readers for 0.2 ms
 *   locks objects DIRECTORY              one thread for each other kind of object
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

enum {
    READERS = 3,
    ANSWER_US = 20000
};

pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t *mutex = &cache_lock;
static const char *mode, *path;
static _Atomic uint64_t waited_ns;
static struct sockaddr_in server = {.sin_family = AF_INET};
static int listener, events;

/* A clock that stands still while the thread waits for a CPU, which is no wait for the lock. */
static uint64_t now_ns(void)
{
    struct timespec time;
    char text[64] = "";
    int file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);

    if (read(file, text, sizeof(text) - 1) <= 0)
        abort();
    clock_gettime(CLOCK_MONOTONIC, &time);
    close(file);
    return time.tv_sec * 1000000000ULL + time.tv_nsec -
           strtoull(text + strcspn(text, " "), NULL, 10);
}

static void check(bool ok)
{
    if (!ok) {
        perror("locks");
        abort();
    }
}

/* A macro, so that the function that uses it is the one that takes and holds the lock. */
#define HOLD(file, rwlock_take, length_us)                                                         \
    do {                                                                                           \
        uint64_t began_ns = now_ns();                                                              \
        check((*mode == 'f'   ? flock(file, LOCK_EX)                                               \
               : *mode == 'r' ? rwlock_take(&table_lock)                                           \
                              : pthread_mutex_lock(mutex)) == 0);                                  \
        waited_ns += now_ns() - began_ns;                                                          \
        usleep(length_us);                                                                         \
        check((*mode == 'f'   ? flock(file, LOCK_UN)                                               \
               : *mode == 'r' ? pthread_rwlock_unlock(&table_lock)                                 \
                              : pthread_mutex_unlock(mutex)) == 0);                                \
    } while (0)

KEPT static void rebuild_cache(int file)
{
    HOLD(file, pthread_rwlock_wrlock, ANSWER_US);
}

KEPT static void look_up(int file)
{
    HOLD(file, pthread_rwlock_rdlock, 200);
}

static void *take_turns(void *name)
{
    int file = open(path, O_CREAT | O_RDWR | O_CLOEXEC, 0600);

    pthread_setname_np(pthread_self(), name);
    for (;;) {
        (*(const char *)name == 'w' ? rebuild_cache : look_up)(file);
        usleep(3000);
    }
    return NULL;
}

static void *serve(void *connection)
{
    for (char byte; read((int)(intptr_t)connection, &byte, 1) == 1;) {
        usleep(ANSWER_US);
        check(write((int)(intptr_t)connection, &byte, 1) == 1);
    }
    return NULL;
}

static void start(void *(*run)(void *), void *argument)
{
    pthread_t thread;

    check(pthread_create(&thread, NULL, run, argument) == 0);
}

static void wait_for_answer(const char *name, int client, int epoll)
{
    struct pollfd polled[] = {{listener, POLLIN}, {client, POLLIN}};
    struct epoll_event event;

    if (strcmp(name, "poll") == 0)
        poll(polled, 2, -1);
    if (strcmp(name, "epoll") == 0)
        epoll_wait(epoll, &event, 1, -1);
}

/* The threads are started one by one, so each accepts its own connection. */
static int connect_to_server(void)
{
    int client = socket(AF_INET, SOCK_STREAM, 0);

    check(connect(client, (struct sockaddr *)&server, sizeof(server)) == 0);
    start(serve, (void *)(intptr_t)accept(listener, NULL, NULL));
    return client;
}

struct client {
    const char *name;
    int socket;
};

static void *ask(void *data)
{
    const struct client *client = data;
    int epoll = epoll_create1(0);

    pthread_setname_np(pthread_self(), client->name);
    epoll_ctl(epoll, EPOLL_CTL_ADD, client->socket, &(struct epoll_event){.events = EPOLLIN});
    for (char byte = 0; write(client->socket, &byte, 1) == 1;) {
        wait_for_answer(client->name, client->socket, epoll);
        check(read(client->socket, &byte, 1) == 1);
    }
    return NULL;
}

static void *run_children(void *unused)
{
    pthread_setname_np(pthread_self(), "child");
    for (;;) {
        pid_t child = fork();

        if (child == 0) {
            execlp("sleep", "sleep", "0.05", NULL);
            _exit(1);
        }
        waitpid(child, NULL, 0);
    }
    return NULL;
}

static void *read_for_ever(void *name)
{
    uint64_t count;
    int file = *(const char *)name == 'e' ? events : open("queue", O_RDWR | O_CLOEXEC);

    pthread_setname_np(pthread_self(), name);
    check(read(file, &count, sizeof(count)) > 0);
    return NULL;
}

static void wait_on_objects(void)
{
    static struct client clients[] = {{"read"}, {"poll"}, {"epoll"}};
    socklen_t length = sizeof(server);

    server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    events = eventfd(0, 0);
    check(chdir(path) == 0 && bind(listener, (struct sockaddr *)&server, length) == 0 &&
          listen(listener, 8) == 0 &&
          getsockname(listener, (struct sockaddr *)&server, &length) == 0);
    waited_ns = ntohs(server.sin_port);
    for (size_t i = 0; i < 3; i++)
        clients[i].socket = connect_to_server();
    for (size_t i = 0; i < 3; i++)
        start(ask, &clients[i]);
    start(run_children, NULL);
    start(read_for_ever, "eventfd");
    start(read_for_ever, "fifo");
}

int main(int count, char **words)
{
    static char *const names[] = {"writer", "reader-1", "reader-2", "reader-3"};

    check(count == 3);
    mode = words[1];
    path = words[2];
    if (*mode == 'h')
        mutex = calloc(1, sizeof(pthread_mutex_t));
    if (*mode == 'o')
        wait_on_objects();
    for (size_t i = 0; *mode != 'o' && i <= READERS; i++)
        start(take_turns, names[i]);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    printf("%llu\n", (unsigned long long)waited_ns);
    return 0;
}
