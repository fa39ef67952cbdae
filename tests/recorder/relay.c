/* The workload of the committed recording. The recording holds this program's file, so it is linked
 * without libc's start-up code, to a few kilobytes. Three processes do known amounts of work:
 *
 *   producer  12 rounds of 150 ms in long_job(), 50 ms in short_job(), a byte for the consumer
 *             and 100 ms of sleep; then it sleeps for longer than a seal ever waits
 *   consumer  waits for each byte
 *   idler     is blocked from its start to the producer's end */
#include <signal.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noclone))

enum {
    ROUNDS = 12,
    LAST_REST_MS = 22000
};

__asm__(".globl begin\n.type begin, @function\nbegin:\n"
        ".cfi_startproc\n.cfi_undefined rip\ncall relay\n.cfi_endproc\n.size begin, . - begin");

static int64_t cpu_ms(void)
{
    struct timespec now;

    syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) void spin(int64_t duration_ms)
{
    for (int64_t until_ms = cpu_ms() + duration_ms; cpu_ms() < until_ms;)
        for (int i = 0; i < 200000; i++)
            __asm__ volatile("");
}

FRAME static void long_job(void)
{
    spin(150);
}

FRAME static void short_job(void)
{
    spin(50);
}

FRAME static void rest(long duration_ms)
{
    syscall(SYS_nanosleep, &(struct timespec){duration_ms / 1000, duration_ms % 1000 * 1000000}, 0);
}

FRAME static void hand_over(int fd)
{
    syscall(SYS_write, fd, "x", 1);
}

FRAME static void await_byte(int fd)
{
    char byte;

    syscall(SYS_read, fd, &byte, 1);
}

/* Starts a child that reads so many bytes, and returns the pipe to it. */
FRAME static int start_reader(const char *name, int bytes)
{
    int ends[2];

    syscall(SYS_pipe2, ends, 0);
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) != 0)
        return ends[1];
    syscall(SYS_prctl, PR_SET_NAME, name);
    for (int i = 0; i < bytes; i++)
        await_byte(ends[0]);
    return (int)syscall(SYS_exit, 0);
}

void relay(void)
{
    syscall(SYS_prctl, PR_SET_NAME, "producer");
    await_byte(STDIN_FILENO); /* until the recorder has put it in scope */

    int consumer = start_reader("consumer", ROUNDS);
    int idler = start_reader("idler", 1);

    for (int round = 0; round < ROUNDS; round++) {
        long_job();
        short_job();
        hand_over(consumer);
        rest(100);
    }
    rest(LAST_REST_MS);
    hand_over(idler);
    syscall(SYS_wait4, -1, 0, 0, 0);
    syscall(SYS_wait4, -1, 0, 0, 0);
    syscall(SYS_exit, 0);
}
