/* Allocates and frees: 75% of the bytes as many small objects, and 25% as a few large ones. Each
 * allocation also fires the probe shop:allocated, which a build with -DGUARDED puts behind a
 * semaphore.
 *
 * usage: allocate malloc|family|new [SPINS]. For each number on its input it does that many rounds,
 * or for -1 never stops, then prints the bytes so far and the semaphore. SPINS is work between
 * allocations. */
/* flags: -fno-builtin -fno-ipa-cp -Wl,--no-as-needed -l:libstdc++.so.6 */
#ifdef GUARDED
#define _SDT_HAS_SEMAPHORES 1
#define PROBE_IS_ON shop_allocated_semaphore
#else
#define PROBE_IS_ON 1
#endif
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>

enum {
    SMALL_BYTES = 64,
    SMALL_COUNT = 768,
    LARGE_BYTES = 16384
};

__attribute__((section(".probes"))) volatile unsigned short shop_allocated_semaphore;

/* Weak, for a build without the C++ library. */
__attribute__((weak)) void *new_array(size_t size) __asm__("_Znam");
__attribute__((weak)) void delete_array(void *array) __asm__("_ZdaPv");

static void *(*volatile realloc_again)(void *, size_t) = realloc;

/* The family's members call each other in ways that differ between allocators. */
static inline __attribute__((always_inline)) void allocate(const char *way, size_t size, long turn,
                                                           long spins)
{
    void *block = NULL;

    if (PROBE_IS_ON)
        DTRACE_PROBE2(shop, allocated, way, size);
    /* A chain in a register keeps its pace. A counter in memory varies severalfold. */
    for (unsigned long spin = 0, value = 3; spin < (unsigned long)spins; spin++) {
        value *= value;
        __asm__ volatile("" : "+r"(value));
    }
    if (way[0] == 'n') {
        delete_array(new_array(size));
        return;
    }
    switch (way[0] == 'f' ? turn % 6 : 0) {
    case 0:
        block = malloc(size);
        break;
    case 1:
        block = calloc(size / 8, 8);
        break;
    case 2:
        block = realloc_again(NULL, size);
        break;
    case 3:
        block = reallocarray(NULL, size / 8, 8);
        break;
    case 4:
        block = aligned_alloc(16, size);
        break;
    default:
        if (posix_memalign(&block, 16, size))
            abort();
    }
    free(block);
}

__attribute__((noinline)) static void many_small(const char *way, long spins)
{
    for (long i = 0; i < SMALL_COUNT; i++)
        allocate(way, SMALL_BYTES, i, spins);
}

__attribute__((noinline)) static void few_large(const char *way, long round, long spins)
{
    allocate(way, LARGE_BYTES, round, spins);
}

int main(int argc, char **argv)
{
    long spins = argc > 2 ? atol(argv[2]) : 0;
    long done = 0;

    setlinebuf(stdout);
    puts("ready");
    for (char line[32]; fgets(line, sizeof(line), stdin);) {
        long rounds = atol(line);

        for (long round = 0; round != rounds; round++, done++) {
            many_small(argv[1], spins);
            few_large(argv[1], done, spins);
        }
        printf("%ld %d\n", done * (SMALL_COUNT * SMALL_BYTES + LARGE_BYTES),
               shop_allocated_semaphore);
    }
    return 0;
}
