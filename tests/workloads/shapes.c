/* `shapes SHAPE [NUMBER]` spins for ever under a stack of a known shape. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spinner.h"

static KEPT_APART void leaf(long milliseconds)
{
    spinner_burn(milliseconds);
}

static KEPT_APART void descend(long depth) // NOLINT(misc-no-recursion): the shape under test
{
    if (depth > 1)
        descend(depth - 1);
    else
        leaf(0);
}

static KEPT_APART void handler(int number)
{
    leaf(0);
}

static KEPT_APART void interrupted(long on_own_stack)
{
    static char room[1 << 16];
    struct sigaction action = {.sa_handler = handler, .sa_flags = on_own_stack ? SA_ONSTACK : 0};

    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof(room)}, NULL);
    sigaction(SIGVTALRM, &action, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
    for (;;)
        __asm__ volatile("");
}

static KEPT_APART void read_clock(long unused)
{
    for (struct timespec now;;)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

static KEPT_APART void enter_kernel(long unused)
{
    for (;;)
        syscall(SYS_getppid);
}

/* Some processors never take an interrupt at a PLT stub's one jump, so the stub jumps to itself. */
static void loop_plt_stub(void)
{
#ifdef __x86_64__
    enum {
        OPCODE_BYTES = 2,
        JUMP_BYTES = 6
    }; /* jmp *slot(%rip) */
    char *stub;
    int to_slot;

    __asm__("lea strlen@PLT(%%rip), %0" : "=r"(stub));
    memcpy(&to_slot, stub + OPCODE_BYTES, sizeof(to_slot));
    *(char *volatile *)(stub + JUMP_BYTES + to_slot) = stub;
#endif
}

static KEPT_APART void call_library(long unused)
{
    loop_plt_stub();
    for (const char *volatile text = "";;)
        __asm__ volatile("" : : "r"(strlen(text)));
}

/* An array of variable size and an over-aligned one make gcc find the CFA through memory. */
static KEPT_APART void realigned(long size_bytes)
{
    _Alignas(64) char aligned[64];
    char variable[size_bytes];

    __asm__ volatile("" : : "r"(aligned), "r"(variable) : "memory");
    leaf(0);
}

/* Its frame is larger than a copy of the stack. */
static KEPT_APART void large_frame(long unused)
{
    char room[1 << 20];

    __asm__ volatile("" : : "r"(room) : "memory");
    leaf(0);
}

/* Calls leaf(0) from anonymous memory, through a frame record. With a number, writes a perf map. */
static KEPT_APART void call_generated(long named)
{
#ifdef __aarch64__
    static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
#else
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
#endif
    char *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];

    memcpy(page, code, sizeof(code));
    __builtin___clear_cache(page, page + sizeof(code));
    (void)snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

    FILE *map = named ? fopen(path, "w") : NULL;

    if (map && (fprintf(map, "%lx 40 generated_%ld\n", (long)page, named) < 0 || fclose(map) != 0))
        return;
    ((void (*)(long, void (*)(long)))page)(0, leaf);
}

static KEPT_APART void *worker(void *name)
{
    prctl(PR_SET_NAME, name);
    leaf(0);
    return NULL;
}

static KEPT_APART void start_worker(const char *name)
{
    pthread_t thread;

    pthread_create(&thread, NULL, worker, (void *)name);
}

static KEPT_APART void leave_worker(long unused)
{
    start_worker("orphan");
    pthread_exit(NULL);
}

static KEPT_APART void name_threads(long unused)
{
    static const char *const names[] = {
        "[io 0]", "a;b 12", "x) R (y", "<b>&\"", "two\nlines", "", "fourteen-bytes\xc3\xa9"};

    for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
        start_worker(names[i]);
    prctl(PR_SET_NAME, "x) R (y");
    pause();
}

/* Unlike the others, it ends: after that many children have each spun for a millisecond or two. */
static KEPT_APART void fork_children(long count)
{
    for (long i = 0; i < count; i++) {
        if (fork() == 0) {
            leaf(1);
            _exit(0);
        }
        wait(NULL);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long number);
    } shapes[] = {
        {"deep", descend},        {"signal", interrupted},  {"vdso", read_clock},
        {"kernel", enter_kernel}, {"plt", call_library},    {"realigned", realigned},
        {"jit", call_generated},  {"orphan", leave_worker}, {"names", name_threads},
        {"forks", fork_children}, {"large", large_frame},
    };

    for (size_t i = 0; argc > 1 && i < sizeof(shapes) / sizeof(*shapes); i++) {
        if (strcmp(argv[1], shapes[i].name) == 0) {
            shapes[i].run(argc > 2 ? strtol(argv[2], NULL, 10) : 0);
            return 0;
        }
    }
    return 2;
}
