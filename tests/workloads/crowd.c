/* `crowd THREADS` starts threads that all wait, and prints "ready". When its standard input ends,
 * they are all woken at once, and exit. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_barrier_t gate;

static void *wait_at_gate(void *unused)
{
    pthread_barrier_wait(&gate);
    return NULL;
}

int main(int argc, char **argv)
{
    long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_barrier_init(&gate, NULL, count + 1);
    for (long i = 0; i < count; i++)
        if (pthread_create(&thread, &attributes, wait_at_gate, NULL) != 0)
            return EXIT_FAILURE;
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    pthread_barrier_wait(&gate);
    pthread_exit(NULL);
}
